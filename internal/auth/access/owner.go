package access

import "strings"

// ReadsAllOf reports whether c has a grant for every repository that an owner has, or could have.
func (c Caller) ReadsAllOf(owner string) bool {
	return c.isGranted(Grant{Repo: strings.ToLower(owner) + "/*", Level: Read})
}
