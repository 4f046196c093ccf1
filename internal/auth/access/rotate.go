package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
)

// maxSuccessors is how many live tokens may have come from one token by rotation. It keeps the list that a
// revocation shows short enough to act on.
const maxSuccessors = 8

// Rotation says which token a successor came from.
type Rotation struct {
	From ID `json:"from"`
	// First is the token that the chain of rotations began with, and Count is the chain's length.
	First ID  `json:"first"`
	Count int `json:"count"`
}

func (c *Credential) firstOfRotations() ID { return cmp.Or(c.Rotation.First, c.ID) }

func successorPrefix(c *Credential) string {
	return keys.SuccessorIndexPrefix + string(c.firstOfRotations()) + "/"
}

// RotateToken makes the successor of a live token: one with the same user, grants and makers, which the old token's
// revocation or expiry does not end. Its lifetime is the old token's unless one is given. If a token rotates itself,
// the successor expires no later than it does.
func (c *Credentials) RotateToken(ctx context.Context, by Caller, id ID, lifetime time.Duration) (token string, made *Credential, err error) {
	old, err := c.tokenToRotate(ctx, by, id)
	if err != nil {
		return "", nil, err
	}
	made = old.successor(by, lifetime)
	if err := c.checkUsers(ctx, made); err != nil {
		return "", nil, err
	}
	if token, err = c.storeToken(ctx, made); err != nil {
		return "", nil, err
	}
	if err := c.changes.createIndexKey(ctx, successorPrefix(made)+string(made.ID)); err != nil {
		return "", nil, err
	}
	if err := c.store.Flush(ctx); err != nil {
		return "", nil, err
	}
	// A revocation looks for successors after it is announced. So either it finds this one, or this check fails.
	if err := c.checkNotEnded(ctx, old); err != nil {
		return "", nil, errors.Join(err, c.revoke(ctx, made.ID))
	}
	if err := c.recordGiving(ctx, true, nil, credentialEvent("token", "rotate", by, made)); err != nil {
		return "", nil, err
	}
	return token, made, nil
}

func (c *Credentials) tokenToRotate(ctx context.Context, by Caller, id ID) (*Credential, error) {
	if !id.valid() {
		return nil, fmt.Errorf("%w: give an id from the list of tokens", ErrNoSuchCredential)
	}
	stored, err := c.readToken(ctx, id)
	old := &stored.Credential
	switch {
	case err != nil:
		return nil, err
	case !by.manages(old):
		return nil, fmt.Errorf("%w: %s", ErrNoSuchCredential, id)
	case !by.Admin && !by.isOrMade(old) && !by.couldMakeEqualOf(old):
		return nil, fmt.Errorf("%w: only %s itself, one of its makers or the server's admin may rotate it", ErrForbidden, id)
	}
	if err := requireVersion2(ctx, c.store, "the rotation of a token"); err != nil {
		return nil, err
	}
	if err := c.checkNotEnded(ctx, old); err != nil {
		return nil, err
	}
	live, err := c.liveRotations(ctx, old)
	if len(live) >= maxSuccessors {
		return nil, fault.Errorf(fault.Conflict, "refused: %d tokens that came from %s by rotation still work: revoke the old ones first", len(live), old.firstOfRotations())
	}
	return old, err
}

// couldMakeEqualOf reports whether c gains nothing from a successor of its user's token. Only a session does not,
// because a token would get a credential that outlives its own revocation.
func (c Caller) couldMakeEqualOf(token *Credential) bool {
	return c.credential.origin == fromSession && token.Follows == c.User && len(token.MayIssue) == 0
}

// checkNotEnded fails if a token has ended. It reads the latest state of the store.
func (c *Credentials) checkNotEnded(ctx context.Context, old *Credential) error {
	recent, err := c.revocations.recent.fresh(ctx)
	if err != nil {
		return err
	}
	err = c.revocations.checkStore(ctx, old, recent)
	if errors.Is(err, errRevoked) || old.expired() {
		return fault.Errorf(fault.Conflict, "refused: %s was revoked or has expired, so create a new token instead", old.ID)
	}
	return err
}

func (c *Credential) successor(by Caller, lifetime time.Duration) *Credential {
	made := *c
	made.Created = time.Now().UTC()
	made.Rotation = Rotation{From: c.ID, First: c.firstOfRotations(), Count: c.Rotation.Count + 1}
	if lifetime <= 0 && !c.Expires.IsZero() {
		lifetime = c.Expires.Sub(c.Created)
	}
	made.Expires = time.Time{}
	if lifetime > 0 {
		made.Expires = made.Created.Add(min(lifetime, maxLifetime))
	}
	switch {
	case by.credential != nil && by.credential.ID == c.ID:
		made.Expires = earlier(made.Expires, c.Expires)
	case len(c.Makers) > 0:
		made.Expires = earlier(made.Expires, c.Makers[0].lastWholeSecond())
	}
	made.ID = newID(made.Expires)
	return &made
}

// Successors returns the live tokens that came from a token by rotation, directly or not. Whoever stole a token may
// have rotated it, so a revocation must show them.
func (c *Credentials) Successors(ctx context.Context, of *Credential) (ids []ID, err error) {
	live, err := c.liveRotations(ctx, of)
	for _, token := range live {
		if token.Rotation.Count > of.Rotation.Count {
			ids = append(ids, token.ID)
		}
	}
	return ids, err
}

// liveRotations returns the live successors of the first token in a chain. It deletes the index keys of ended ones.
func (c *Credentials) liveRotations(ctx context.Context, of *Credential) ([]*Credential, error) {
	prefix := successorPrefix(of)
	var indexKeys []string
	for entry, err := range c.store.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		indexKeys = append(indexKeys, entry.Key)
	}
	slices.Sort(indexKeys)
	live, err := parallel.Map(ctx, store.Parallel, indexKeys, func(ctx context.Context, key string) (*Credential, error) {
		id := ID(strings.TrimPrefix(key, prefix))
		token, err := c.liveToken(ctx, id)
		switch {
		case err == nil:
			return &token.Credential, nil
		case errors.Is(err, errRevoked), id.expiredAt(time.Now().Add(-clockSkew)):
			_ = c.store.Delete(ctx, key) // The next call tries again.
			return nil, nil
		case errors.Is(err, ErrUnauthenticated), isUnusable(err):
			return nil, nil
		}
		return nil, err
	})
	return without(live, []*Credential{nil}), err
}
