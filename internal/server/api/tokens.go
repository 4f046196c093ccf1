package api

import (
	"net/http"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
)

func (h *Handler) parseCredential(body api.NewCredential) (access.Request, error) {
	request := access.Request{User: body.User, MayIssue: body.MayIssue, Repos: h.Repos}
	for _, g := range body.Grants {
		grant, err := access.ParseGrant(g.Repo, g.Access, g.Ref)
		if err != nil {
			return request, err
		}
		request.Grants = append(request.Grants, grant)
	}
	var err error
	request.Lifetime, err = parseOptionalDuration("expires", body.Expires)
	return request, err
}

func describeCredential(c *access.Credential) api.Credential {
	described := api.Credential{ID: string(c.ID), User: c.User, CreatedAt: c.Created, ExpiresAt: c.Expires}
	for _, g := range c.Grants {
		described.Grants = append(described.Grants, api.Grant{Repo: g.Repo, Access: string(g.Level), Ref: g.Ref})
	}
	for _, issue := range c.MayIssue {
		described.MayIssue = append(described.MayIssue, issue.Users)
	}
	if len(c.Makers) > 0 {
		described.MadeBy = string(c.Makers[0])
	}
	return described
}

func (h *Handler) createToken(c *call, body api.NewCredential) (result api.NewToken, err error) {
	request, err := h.parseCredential(body)
	if err != nil {
		return result, err
	}
	token, credential, err := h.Credentials.Mint(c.Ctx, c.Caller, request)
	if err != nil {
		return result, err
	}
	c.Header().Set("Cache-Control", "no-store")
	d := describeCredential(credential)
	c.status = http.StatusCreated
	return api.NewToken{
		ID: d.ID, User: d.User, Grants: d.Grants, MayIssue: d.MayIssue, MadeBy: d.MadeBy, CreatedAt: d.CreatedAt, ExpiresAt: d.ExpiresAt,
		Token: token,
	}, nil
}

func (h *Handler) revokeToken(c *call) (result api.RevokedToken, err error) {
	revoked, err := h.Credentials.RevokeToken(c.Ctx, c.Caller, access.ID(c.Request.PathValue("id")))
	if err != nil {
		return result, err
	}
	d := describeCredential(revoked)
	webhooks, incomplete := h.remainingWebhooks(c, revoked)
	return api.RevokedToken{
		ID: d.ID, User: d.User, Grants: d.Grants, MayIssue: d.MayIssue, MadeBy: d.MadeBy, CreatedAt: d.CreatedAt, ExpiresAt: d.ExpiresAt,
		Webhooks: webhooks, WebhooksError: incomplete,
	}, nil
}
