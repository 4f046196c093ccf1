package access

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/codec"
)

// AdminSwitchDelay is how long other nodes may still accept an admin token that was replaced.
const AdminSwitchDelay = reloadEvery + reloadEvery/4

// MightHaveHadAdmin reports whether c or a descendant could have had admin access to any
// repository. It is true for an unreadable credential, which has no grants. It is not an
// authorization check.
func (c *Credential) MightHaveHadAdmin() bool {
	return len(c.Grants) == 0 || slices.ContainsFunc(c.Grants, func(g Grant) bool { return g.Level == Administer })
}

// AllCredentials is every live token and SSH key. Each was made with an admin token, or descends from
// one that was.
type AllCredentials struct {
	Tokens []*Credential
	Keys   []*Key
}

// AllCredentials reads every live token and key, without relying on the index. If a key is of a newer format, it returns the rest with
// an error, because a newer node may still accept that key.
func (c *Credentials) AllCredentials(ctx context.Context) (all AllCredentials, err error) {
	everything := ListQuery{Limit: math.MaxInt}
	tokens, _, err := c.listWithoutIndex(ctx, tokenKind, Caller{Admin: true}, everything)
	if err != nil {
		return all, err
	}
	for _, token := range tokens {
		all.Tokens = append(all.Tokens, token.Credential)
	}
	keys, _, err := c.listWithoutIndex(ctx, keyKind, Caller{Admin: true}, everything)
	if err != nil {
		return all, err
	}
	for _, key := range keys {
		all.Keys = append(all.Keys, key.key)
	}
	_, skipped, err := c.readKeys(ctx)
	if err != nil {
		return all, err
	}
	for _, err := range skipped {
		if errors.Is(err, codec.ErrNewer) {
			return all, err
		}
	}
	return all, nil
}

// RevokeAll revokes the given credentials, and every credential that they have made since.
func (c *Credentials) RevokeAll(ctx context.Context, all AllCredentials) error {
	var roots []ID
	for _, token := range all.Tokens {
		roots = append(roots, token.root())
	}
	for _, key := range all.Keys {
		roots = append(roots, key.root())
	}
	for _, root := range distinctValid(roots) {
		if err := c.revoke(ctx, root); err != nil {
			return err
		}
	}
	return nil
}
