package api

import (
	"fmt"
	"net/http"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/sshkey"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

func describeKey(k *access.Key) api.Key {
	public := sshkey.Public{Wire: k.Public}
	d := describeCredential(&k.Credential)
	return api.Key{
		ID: d.ID, User: d.User, Grants: d.Grants, FollowsUser: d.FollowsUser, MadeBy: d.MadeBy, CreatedAt: d.CreatedAt, ExpiresAt: d.ExpiresAt,
		Fingerprint: public.Fingerprint(), PublicKey: public.String(), Comment: k.Comment,
	}
}

func (h *Handler) addKey(c *call, body api.NewKey) (result api.Key, err error) {
	public, err := sshkey.ParsePublic([]byte(body.PublicKey))
	if err != nil {
		return result, fmt.Errorf("%w: public_key: %w", httpio.ErrBadRequest, err)
	}
	request, err := h.parseCredential(api.NewCredential{User: body.User, Grants: body.Grants, Expires: body.Expires})
	if err != nil {
		return result, err
	}
	added, err := h.Credentials.AddKey(c.Ctx, c.Caller, public.Wire, public.Comment, request)
	if err != nil {
		return result, err
	}
	c.status = http.StatusCreated
	return describeKey(added), nil
}

// removeKey accepts a key's id or its fingerprint.
func (h *Handler) removeKey(c *call) (result api.RemovedKey, err error) {
	removed, err := h.Credentials.RemoveKey(c.Ctx, c.Caller, c.Request.PathValue("id"))
	if err != nil {
		return result, err
	}
	d := describeKey(removed)
	webhooks, incomplete := h.remainingWebhooks(c, &removed.Credential)
	return api.RemovedKey{
		ID: d.ID, User: d.User, Grants: d.Grants, FollowsUser: d.FollowsUser, MadeBy: d.MadeBy, CreatedAt: d.CreatedAt, ExpiresAt: d.ExpiresAt,
		Fingerprint: d.Fingerprint, PublicKey: d.PublicKey, Comment: d.Comment, Webhooks: webhooks, WebhooksError: incomplete,
	}, nil
}
