package api

import (
	"net/http"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/trust"
)

// DescribeTrust returns a trust as the API shows it.
func DescribeTrust(t *trust.Trust) api.Trust {
	return api.Trust{
		ID: t.ID, Issuer: t.Issuer, KeyIds: t.Keys.IDs(), Audience: t.Audience, Claims: t.Claims,
		User: t.User, Grants: describeEach(t.Grants, describeGrant), CreatedAt: t.Created,
	}
}

func (h *Handler) addTrust(c *call, body api.NewTrust) (result api.Trust, err error) {
	grants, err := parseGrants(body.Grants)
	if err != nil {
		return result, err
	}
	added, err := h.Trusts.Add(c.Ctx, c.Caller, trust.Request{
		Issuer: body.Issuer, JWKS: body.Jwks, Audience: body.Audience, Claims: body.Claims, User: body.User, Grants: grants,
	})
	if err != nil {
		return result, err
	}
	c.status = http.StatusCreated
	return DescribeTrust(added), nil
}

func (h *Handler) listTrusts(c *call) (api.Trusts, error) {
	page, next, err := h.Trusts.List(c.Ctx, c.Caller, c.Query("after"), c.limit)
	return api.Trusts{Trusts: describeEach(page, DescribeTrust), Next: next}, err
}

func (h *Handler) removeTrust(c *call) (result api.RemovedTrust, err error) {
	removed, err := h.Trusts.Remove(c.Ctx, c.Caller, c.Request.PathValue("id"))
	if err != nil {
		return result, err
	}
	// The grants are left out, since a JWT may have had more from another trust of the same user.
	webhooks, incomplete := h.remainingWebhooks(c, &access.Credential{ID: access.ID(removed.CredentialID()), User: removed.User})
	return api.RemovedTrust{Trust: DescribeTrust(removed), Webhooks: webhooks, WebhooksError: incomplete}, nil
}
