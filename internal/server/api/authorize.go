package api

import (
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
	if level := access.Level(r.Access); level != access.Read {
		return c.Caller.Authorize(c.Ctx, h.Repos, c.name, level)
	}
	c.view, err = c.Caller.Open(c.Ctx, h.Repos, c.name)
	return err
}
