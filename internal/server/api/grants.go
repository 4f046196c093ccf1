package api

import (
	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
)

func parseGrants(typed []api.Grant) (grants []access.Grant, _ error) {
	for _, g := range typed {
		grant, err := access.ParseGrant(g.Repo, g.Access, g.Ref)
		if err != nil {
			return nil, err
		}
		grants = append(grants, grant)
	}
	return grants, nil
}

func describeGrant(g access.Grant) api.Grant {
	return api.Grant{Repo: g.Repo, Access: string(g.Level), Ref: g.Ref}
}

func describeHeldGrant(g access.HeldGrant) api.HeldGrant {
	return api.HeldGrant{Holder: g.Holder.String(), Repo: g.Repo, Access: string(g.Level), Ref: g.Ref}
}

func describeHeldGrants(holder access.Holder, grants []access.Grant) []api.HeldGrant {
	return describeEach(holder.Held(grants), describeHeldGrant)
}

func (h *Handler) addGrants(c *call, body api.NewGrants) (result api.HeldGrants, err error) {
	holder, err := access.ParseHolder(body.Holder)
	if err != nil {
		return result, err
	}
	grants, err := parseGrants(body.Grants)
	if err != nil {
		return result, err
	}
	all, err := h.Credentials.AddGrants(c.Ctx, c.Caller, holder, grants)
	return api.HeldGrants{Grants: describeHeldGrants(holder, all)}, err
}

func (h *Handler) listGrants(c *call) (result api.HeldGrants, err error) {
	var only access.Holder
	if typed := c.Query("holder"); typed != "" {
		if only, err = access.ParseHolder(typed); err != nil {
			return result, err
		}
	}
	grants, next, err := h.Credentials.HeldGrants(c.Ctx, c.Caller, only, c.Query("after"), c.limit)
	return api.HeldGrants{Grants: describeEach(grants, describeHeldGrant), Next: next}, err
}

func (h *Handler) removeGrants(c *call) (result api.HeldGrants, err error) {
	holder, err := access.ParseHolder(c.Query("holder"))
	if err != nil {
		return result, err
	}
	filter, err := access.ParseGrantFilter(c.Query("repo"), c.Query("access"), c.Query("ref"))
	if err != nil {
		return result, err
	}
	removed, err := h.Credentials.RemoveGrants(c.Ctx, c.Caller, holder, filter)
	return api.HeldGrants{Grants: describeHeldGrants(holder, removed)}, err
}
