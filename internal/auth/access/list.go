package access

import (
	"context"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Tokens returns a page of the live tokens that a caller manages, in order of id. If more may follow,
// it returns next, which the caller passes as after to get the following page.
func (c *Credentials) Tokens(ctx context.Context, by Caller, after ID, limit int) (page []*Credential, next ID, err error) {
	ids, _, err := c.tokenIDs(ctx)
	if err != nil {
		return nil, "", err
	}
	isDead, err := c.expiredOrRevoked(ctx)
	if err != nil {
		return nil, "", err
	}
	ids = slices.DeleteFunc(ids, func(id ID) bool { return id <= after || isDead(id) })
	isHidden := func(token *Credential) bool {
		return token == nil || !by.manages(token) || slices.ContainsFunc(token.Makers, isDead)
	}
	for len(ids) > 0 {
		if len(page) >= limit {
			return page, next, nil
		}
		batch := ids[:min(len(ids), limit-len(page))]
		ids = ids[len(batch):]
		next = batch[len(batch)-1]
		tokens, err := parallel.Map(ctx, store.Parallel, batch, func(ctx context.Context, id ID) (*Credential, error) {
			stored, err := c.readToken(ctx, id)
			if isUnusable(err) {
				return nil, nil // The token is refused, so it is not listed.
			}
			return &stored.Credential, err
		})
		if err != nil {
			return nil, "", err
		}
		page = append(page, slices.DeleteFunc(tokens, isHidden)...)
	}
	return page, "", nil
}

// Keys returns the live keys that a caller manages, in order of id.
func (c *Credentials) Keys(ctx context.Context, by Caller) ([]*Key, error) {
	keys, err := c.managedKeys(ctx, by)
	if err != nil {
		return nil, err
	}
	return c.withoutDeadKeys(ctx, keys)
}

// withoutDeadKeys removes the keys that are expired or revoked.
func (c *Credentials) withoutDeadKeys(ctx context.Context, keys []*Key) ([]*Key, error) {
	isDead, err := c.expiredOrRevoked(ctx)
	return slices.DeleteFunc(keys, func(k *Key) bool { return slices.ContainsFunc(k.lineage(), isDead) }), err
}

// managedKeys returns the keys that a caller manages, in order of id. It leaves out records that are
// damaged or of a newer format, which this node refuses.
func (c *Credentials) managedKeys(ctx context.Context, by Caller) ([]*Key, error) {
	keys, _, err := c.readKeys(ctx)
	return slices.DeleteFunc(keys, func(k *Key) bool { return !by.manages(&k.Credential) }), err
}

// expiredOrRevoked returns a function that reports whether an id has expired or was revoked. It does
// not look at makers. Every node refuses those ids within maxRecentAge.
func (c *Credentials) expiredOrRevoked(ctx context.Context) (func(ID) bool, error) {
	revoked, err := c.revocations.finishAll(ctx)
	now := time.Now()
	return func(id ID) bool { return revoked.has(id) || id.expiredAt(now) }, err
}
