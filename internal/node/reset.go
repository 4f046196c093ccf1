package node

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/trust"
	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/service/webhook"
)

// operator is whoever starts the node.
var operator = access.Caller{Admin: true, Actor: manifest.Actor{User: "admin"}}

// ExistingAccess is every token, key, trust and webhook that exists when the admin token is reset. Each derives from
// some admin token, but the store does not record which.
type ExistingAccess struct {
	access.AllCredentials
	Trusts   []*trust.Trust
	Webhooks []webhook.Added
	// ListErr says why the lists are incomplete. It does not fail the start, because the new token has
	// not been shown yet.
	ListErr error

	node *Node
}

func (n *Node) listExistingAccess(ctx context.Context) *ExistingAccess {
	if n.config.Location.IsBucket() { // Other nodes may accept the old token for a little longer.
		_ = backoff.Sleep(ctx, access.AdminSwitchDelay) // If ctx ends, the listing below fails.
	}
	credentials, credentialsErr := n.credentials.AllCredentials(ctx)
	webhooks, webhooksErr := n.webhooks.AddedBy(ctx, func(webhook.Author) bool { return true })
	trusts, _, trustsErr := n.trusts.List(ctx, operator, "", math.MaxInt)
	return &ExistingAccess{credentials, trusts, webhooks, errors.Join(credentialsErr, trustsErr, webhooksErr), n}
}

// Revoke revokes the credentials and removes the trusts and the webhooks, including any webhooks that were added with
// them since they were listed.
func (e *ExistingAccess) Revoke(ctx context.Context) error {
	if err := e.node.credentials.RevokeAll(ctx, e.AllCredentials); err != nil {
		return err
	}
	revoked := map[string]bool{}
	for _, token := range e.Tokens {
		revoked[string(token.ID)] = true
	}
	for _, t := range e.Trusts {
		if _, err := e.node.trusts.Remove(ctx, operator, t.ID); err != nil && !errors.Is(err, trust.ErrNotFound) {
			return err
		}
		revoked[t.CredentialID()] = true
	}
	later, listErr := e.node.webhooks.AddedBy(ctx, func(a webhook.Author) bool {
		return slices.ContainsFunc(a.Credentials, func(id string) bool { return revoked[id] })
	})
	for _, added := range slices.Concat(e.Webhooks, later) {
		if _, err := e.node.webhooks.Remove(ctx, added.Repo, added.ID); err != nil && !errors.Is(err, webhook.ErrNotFound) {
			return err
		}
	}
	return listErr
}
