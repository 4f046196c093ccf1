package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// reloadEvery is how soon an admin token that was replaced on another node stops working here.
const reloadEvery = 2 * time.Second

// ErrUnauthenticated means that a request has no valid token.
var ErrUnauthenticated = fault.New(fault.Unauthenticated, "authentication required: give a token as the password, or as a Bearer token")

// Admin checks the admin token, of which it keeps only the hash. A generated token has 130 random
// bits, so a fast hash is enough.
type Admin struct {
	store store.Mutable // Nil if the operator gave the token.
	// hash is nil if the token's record has been damaged since before the node started. The field damage
	// then holds the error.
	hash   atomic.Pointer[manifest.Digest]
	damage error
	// unreadable holds the error while reading the record fails with store.ErrWithheld or codec.ErrNewer.
	unreadable atomic.Pointer[error]
}

type adminRecord struct {
	SHA256 manifest.Digest `json:"sha256"`
}

func hashToken(token string) manifest.Digest {
	return sha256.Sum256([]byte(strings.TrimSpace(token)))
}

// looksLikeAdminToken reports whether token has the form of a generated admin token. Every other token has
// an id and a second underscore after the prefix.
func looksLikeAdminToken(token string) bool {
	secret, found := strings.CutPrefix(strings.TrimSpace(token), tokenPrefix)
	return found && !strings.Contains(secret, "_")
}

// GivenAdmin accepts a token that the operator chose, which is never stored.
func GivenAdmin(token string) *Admin {
	a := &Admin{}
	a.hash.Store(new(hashToken(token)))
	return a
}

// StoredAdmin accepts the token that all nodes of a store share. If there is none, or reset is set, it
// generates a token and returns it, which is the only time that its text is known. Only reset replaces
// a record that is lost or damaged: see Damage.
func StoredAdmin(ctx context.Context, s store.Mutable, reset bool) (a *Admin, generated string, err error) {
	token := tokenPrefix + strings.ToLower(rand.Text())
	hash := hashToken(token)
	if reset {
		if err := record.ReplaceWitnessed(ctx, s, keys.Admin, adminRecord{hash}); err != nil {
			return nil, "", err
		}
	}
	stored, err := record.UpdateWitnessed(ctx, s, keys.Admin, func(r *adminRecord) bool {
		hasToken := *r != (adminRecord{})
		if r.SHA256 == hash || hasToken && !reset {
			return false
		}
		r.SHA256 = hash
		return true
	})
	a = &Admin{store: s}
	if errors.Is(err, store.ErrCorrupt) {
		a.damage = fmt.Errorf("%w: start one node with --reset-admin-token", err)
		return a, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	a.hash.Store(&stored.SHA256)
	if stored.SHA256 == hash {
		generated = token
	}
	return a, generated, nil
}

// Damage says why no admin token is accepted, if the record has been lost or
// damaged since before the node started.
func (a *Admin) Damage() error {
	if a.hash.Load() != nil {
		return nil
	}
	return a.damage
}

// Watch reloads the stored token until ctx ends. While the store is unreachable, or the record is lost
// or damaged, the last token stays valid. While reading the record fails with store.ErrWithheld, or the
// record has a newer format, no token is valid.
func (a *Admin) Watch(ctx context.Context) {
	for a.store != nil && backoff.Sleep(ctx, reloadEvery) == nil {
		stored, err := record.Load[adminRecord](ctx, a.store, keys.Admin)
		switch {
		case err == nil && stored != adminRecord{}:
			a.hash.Store(&stored.SHA256)
			a.unreadable.Store(nil)
		case errors.Is(err, store.ErrWithheld), errors.Is(err, codec.ErrNewer):
			a.unreadable.Store(&err)
		}
	}
}

// Authenticate returns the admin's Caller if token is the admin token. It does not read the store.
func (a *Admin) Authenticate(token string) (Caller, error) {
	caller, err := a.authenticateHash(hashToken(token))
	if errors.Is(err, ErrUnauthenticated) && a.hash.Load() == nil && looksLikeAdminToken(token) {
		return Caller{}, a.damage
	}
	return caller, err
}

func (a *Admin) authenticateHash(got manifest.Digest) (Caller, error) {
	if err := a.unreadable.Load(); err != nil {
		return Caller{}, *err
	}
	if want := a.hash.Load(); want == nil || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return Caller{}, ErrUnauthenticated
	}
	return Caller{Admin: true, Actor: manifest.Actor{User: adminUser, Credential: "admin"}}, nil
}
