// Package access decides who is calling and what they may do.
package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/refkeeper/refkeeper/internal/backoff"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/record"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	adminKey = "access/admin"
	// reloadEvery is how soon a token that was replaced on another node stops working here.
	reloadEvery = 2 * time.Second
)

// ErrUnauthenticated means that a request has no valid token.
var ErrUnauthenticated = errors.New("authentication required: give a token as the password, or as a Bearer token")

// Admin knows the admin token, by its hash only. A generated token has 130 random
// bits, so a fast hash is enough.
type Admin struct {
	store store.Mutable // Nil if the operator gave the token.
	hash  atomic.Pointer[manifest.Digest]
	// withheld is set while the store refuses to say what the token now is.
	withheld atomic.Pointer[error]
}

type adminRecord struct {
	SHA256 manifest.Digest `json:"sha256"`
}

func hashOf(token string) manifest.Digest {
	return sha256.Sum256([]byte(strings.TrimSpace(token)))
}

// GivenAdmin accepts a token that the operator chose, which is never stored.
func GivenAdmin(token string) *Admin {
	a, hash := &Admin{}, hashOf(token)
	a.hash.Store(&hash)
	return a
}

// StoredAdmin accepts the token that all nodes of a store share. If there is none,
// or reset is set, it makes one and returns it: the only time that it is known.
func StoredAdmin(ctx context.Context, s store.Mutable, reset bool) (a *Admin, generated string, err error) {
	token := "rk_" + strings.ToLower(rand.Text())
	hash := hashOf(token)
	stored, err := record.Update(ctx, s, adminKey, func(r *adminRecord) bool {
		if r.SHA256 == hash || !reset && *r != (adminRecord{}) {
			return false
		}
		r.SHA256 = hash
		return true
	})
	if err != nil {
		return nil, "", err
	}
	a = &Admin{store: s}
	if a.hash.Store(&stored.SHA256); stored.SHA256 == hash {
		generated = token
	}
	return a, generated, nil
}

// Watch follows the stored token until ctx ends. While the store cannot be read,
// the last one holds. While it is withheld, none does.
func (a *Admin) Watch(ctx context.Context) {
	for a.store != nil && backoff.Sleep(ctx, reloadEvery) == nil {
		if stored, err := record.Load[adminRecord](ctx, a.store, adminKey); err == nil {
			a.hash.Store(&stored.SHA256)
			a.withheld.Store(nil)
		} else if errors.Is(err, store.ErrWithheld) {
			a.withheld.Store(&err)
		}
	}
}

// Authenticate needs no trip to the store.
func (a *Admin) Authenticate(token string) (Caller, error) {
	if err := a.withheld.Load(); err != nil {
		return Caller{}, *err
	}
	got, want := hashOf(token), a.hash.Load()
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return Caller{}, ErrUnauthenticated
	}
	return Caller{Admin: true, Actor: manifest.Actor{User: "admin", Credential: "admin"}}, nil
}
