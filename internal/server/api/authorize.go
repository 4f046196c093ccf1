package api

import (
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/repo"
)

// authorize checks that the caller has the access that a route needs. Reading a public repository needs no grant.
func (h *Handler) authorize(c *call, r Route) (err error) {
	switch r.Access {
	case anyone:
		return nil
	case anyUser:
		if c.Caller.Anonymous() {
			return access.ErrUnauthenticated
		}
		return nil
	case serverAdmin:
		return c.Caller.MayManageServer()
	}
	c.name, err = repo.ParseName(c.Request.PathValue("owner") + "/" + c.Request.PathValue("name"))
	if err != nil || r.handlerAuthorizes {
		return err
	}
	switch level := access.Level(r.Access); {
	case level == access.Read:
		c.view, err = c.Caller.Open(c.Ctx, h.Repos, c.name)
		if err == nil {
			c.name = c.view.CurrentName()
		}
	case level == access.Write: // These routes open the repository themselves.
		c.name, err = c.Caller.Admit(c.Ctx, h.Repos, c.name, level)
	case r.takesOnlyCurrentName():
		err = c.Caller.Authorize(c.Ctx, h.Repos, c.name, level)
	default:
		c.name, err = c.Caller.Resolve(c.Ctx, h.Repos, c.name, level)
	}
	return err
}

// takesOnlyCurrentName reports whether a route follows no redirect. These routes also act on the repositories that were
// deleted under a name, so a former name that led elsewhere would make them ambiguous. Nor does a deletion follow one.
func (r Route) takesOnlyCurrentName() bool {
	return slices.Contains([]string{"/undelete", "/gc", "/lfs/purge"}, strings.TrimPrefix(r.Path, "/repos/{owner}/{name}"))
}
