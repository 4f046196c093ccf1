package api

import (
	"fmt"
	"net/http"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

func (h *Handler) parseCredential(body api.NewCredential) (request access.Request, err error) {
	request = access.Request{User: body.User, MayIssue: body.MayIssue, Repos: h.Repos}
	if body.Grants != nil && len(body.Grants) == 0 { // A list that came out empty must not give the most access.
		return request, fmt.Errorf("%w: grants is empty: give at least one, or leave it out for a credential that follows its user", httpio.ErrBadRequest)
	}
	if request.Grants, err = parseGrants(body.Grants); err != nil {
		return request, err
	}
	request.Lifetime, err = parseOptionalDuration("expires", body.Expires)
	return request, err
}

func describeCredential(c *access.Credential) api.Credential {
	described := api.Credential{
		ID: string(c.ID), User: c.User, Grants: describeEach(c.Grants, describeGrant), FollowsUser: c.FollowsUser(),
		RotatedFrom: string(c.Rotation.From), CreatedAt: c.Created, ExpiresAt: c.Expires,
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
	return c.newToken(token, credential), nil
}

func (h *Handler) rotateToken(c *call, body api.Rotation) (result api.NewToken, err error) {
	lifetime, err := parseOptionalDuration("expires", body.Expires)
	if err != nil {
		return result, err
	}
	token, credential, err := h.Credentials.RotateToken(c.Ctx, c.Caller, access.ID(c.Request.PathValue("id")), lifetime)
	if err != nil {
		return result, err
	}
	return c.newToken(token, credential), nil
}

// newToken prepares the one response that shows a token.
func (c *call) newToken(token string, credential *access.Credential) api.NewToken {
	c.Header().Set("Cache-Control", "no-store")
	d := describeCredential(credential)
	c.status = http.StatusCreated
	return api.NewToken{
		ID: d.ID, User: d.User, Grants: d.Grants, MayIssue: d.MayIssue, MadeBy: d.MadeBy, CreatedAt: d.CreatedAt, ExpiresAt: d.ExpiresAt,
		FollowsUser: d.FollowsUser, RotatedFrom: d.RotatedFrom, Token: token,
	}
}

func (h *Handler) revokeToken(c *call) (result api.RevokedToken, err error) {
	revoked, err := h.Credentials.RevokeToken(c.Ctx, c.Caller, access.ID(c.Request.PathValue("id")))
	if err != nil {
		return result, err
	}
	d := describeCredential(revoked)
	webhooks, incomplete := h.remainingWebhooks(c, revoked)
	result = api.RevokedToken{
		ID: d.ID, User: d.User, Grants: d.Grants, MayIssue: d.MayIssue, MadeBy: d.MadeBy, CreatedAt: d.CreatedAt, ExpiresAt: d.ExpiresAt,
		FollowsUser: d.FollowsUser, RotatedFrom: d.RotatedFrom, Webhooks: webhooks, WebhooksError: incomplete,
	}
	successors, err := h.Credentials.Successors(c.Ctx, revoked)
	for _, id := range successors {
		result.Successors = append(result.Successors, string(id))
	}
	if err != nil { // The revocation has happened, so the request does not fail.
		result.SuccessorsError = "they could not be read, so revoke the token again to list them"
	}
	return result, nil
}
