package access

// MayCreateAny reports whether there is a name under which c may create a repository, if that name is free.
func (c Caller) MayCreateAny() bool {
	return c.hasGrant(func(g Grant) bool { return g.covers(Grant{Repo: g.Repo, Level: Write}) })
}
