package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/record"
)

// keyPrefix and the SHA-256 of a public key make a mutable key, since a key that
// was removed may be added again.
const keyPrefix = "access/keys/"

// ErrKeyInUse means that a public key stands for a credential already.
var ErrKeyInUse = errors.New("the key was added before: remove it first")

// Key is an SSH public key and what it stands for.
type Key struct {
	Credential
	// Public is in SSH's wire format.
	Public  []byte `json:"public_key"`
	Comment string `json:"comment,omitempty"`
}

func keyOf(public []byte) string { return fmt.Sprintf("%s%x", keyPrefix, sha256.Sum256(public)) }

// AddKey lets the holder of a key in.
func (c *Credentials) AddKey(ctx context.Context, maker Caller, public []byte, comment string, r Request) (*Key, error) {
	made, err := maker.derive(r)
	if err != nil {
		return nil, err
	}
	old, err := c.liveKey(ctx, public, c.revocations.check)
	switch {
	case err == nil:
		return nil, ErrKeyInUse
	case !errors.Is(err, ErrUnauthenticated):
		return nil, err
	}
	stored, err := record.Update(ctx, c.store, keyOf(public), func(k *Key) bool {
		if k.ID != old.ID {
			return false
		}
		*k = Key{*made, public, comment}
		return true
	})
	if err == nil && stored.ID != made.ID {
		err = ErrKeyInUse
	}
	return &stored, err
}

// AuthenticateKey reads the key and the news of revocations each time. Its caller
// has seen proof that the client holds the private key.
func (c *Credentials) AuthenticateKey(ctx context.Context, public []byte) (Caller, error) {
	key, err := c.liveKey(ctx, public, c.checkByNews)
	if err != nil {
		return Caller{}, err
	}
	return key.caller(), nil
}

// checkByNews reads only a mutable key once it has met a credential. Unlike the
// absence of a revocation, the ledger tier can vouch for that without the bucket.
func (c *Credentials) checkByNews(ctx context.Context, credential *Credential) error {
	news, err := c.revocations.askedAfter(ctx, time.Now())
	if err != nil {
		return err
	}
	known, err := c.keys.Load(ctx, credential.ID, func() (*knownToken, error) {
		known := &knownToken{storedToken: storedToken{Credential: *credential}}
		known.outlived.Store(news.Count)
		return known, c.revocations.check(ctx, credential)
	})
	if err != nil {
		return err
	}
	return c.recheck(ctx, known, news)
}

// liveKey returns a dead key too, with its error.
func (c *Credentials) liveKey(ctx context.Context, public []byte, check func(context.Context, *Credential) error) (Key, error) {
	key, err := record.Load[Key](ctx, c.store, keyOf(public))
	switch {
	case err != nil:
		return key, err
	case key.ID == "":
		return key, ErrUnauthenticated
	case key.expired():
		return key, errExpired
	}
	return key, check(ctx, &key.Credential)
}

// Keys returns the live keys that a caller manages, in order of id.
func (c *Credentials) Keys(ctx context.Context, by Caller) ([]*Key, error) {
	keys, err := c.managedKeys(ctx, by)
	if err != nil {
		return nil, err
	}
	dead, err := c.dead(ctx)
	return slices.DeleteFunc(keys, func(k *Key) bool { return slices.ContainsFunc(k.lineage(), dead) }), err
}

// RemoveKey ends the key that matches, and all that came from it.
func (c *Credentials) RemoveKey(ctx context.Context, by Caller, match func(*Key) bool) (*Key, error) {
	keys, err := c.managedKeys(ctx, by)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(keys, match)
	if i < 0 {
		return nil, fmt.Errorf("%w: see the list of keys", ErrNoSuchCredential)
	}
	return keys[i], c.revocations.revoke(ctx, keys[i].ID)
}

func (c *Credentials) managedKeys(ctx context.Context, by Caller) ([]*Key, error) {
	var keys []*Key
	stored := map[*Key]string{}
	for name, err := range c.store.Keys(ctx, keyPrefix) {
		if err != nil {
			return nil, err
		}
		keys = append(keys, &Key{})
		stored[keys[len(keys)-1]] = name
	}
	err := blobs.Each(ctx, keys, func(ctx context.Context, into *Key) (err error) {
		*into, err = record.Load[Key](ctx, c.store, stored[into])
		return err
	})
	keys = slices.DeleteFunc(keys, func(k *Key) bool { return k.ID == "" || !by.manages(&k.Credential) })
	slices.SortFunc(keys, func(a, b *Key) int { return strings.Compare(string(a.ID), string(b.ID)) })
	return keys, err
}
