// Package forks deletes forks when they expire.
//
// It uses an index of empty keys, which only a store of format 2 has: forks/expiries/TIME-FORK says that FORK is to
// be deleted at TIME. The keys only say where to look. A fork's manifest decides when it expires, and the patrol
// rebuilds the keys from the manifests.
package forks

import (
	"context"
	"errors"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// updateTimeout limits how long a deletion waits for the index.
const updateTimeout = 5 * time.Second

// Index is the index of a store's expiries. It holds no state of its own.
type Index struct {
	Registry *publish.Registry
}

func (x Index) enabled() bool { return x.Registry.Version() >= manifest.Version2 }

// KeysOfNew returns the keys to store before a fork's first manifest is published. expires may be zero.
func (x Index) KeysOfNew(fork manifest.RepoID, expires manifest.Time) []string {
	if expires == 0 {
		return nil
	}
	return []string{expiry{expires, fork}.key()}
}

// Update makes the index agree with a repository's state. It does nothing unless the repository has an expiry. If the
// state is out of date, it may store a key that is of no use, which the Expirer deletes.
func (x Index) Update(ctx context.Context, state *snapshot.Snapshot) error {
	if state.Expires == 0 {
		return nil
	}
	key := expiry{state.Expires, state.Repo}.key()
	err := damage.ReadMarker(ctx, x.Registry.Store, key)
	stored := !errors.Is(err, store.ErrNotFound) // A corrupt key counts as stored, since only its name is used.
	switch {
	case err != nil && !damage.Is(err):
		return err
	case stored == state.Live():
		return nil
	case stored:
		return x.Registry.Store.Delete(ctx, key)
	}
	return x.Registry.Store.Create(ctx, key, store.Bytes(nil))
}

// TryUpdate is Update after a deletion. That change stands even if its caller has gone or the
// index cannot be written, so the error is dropped and the patrol makes up for it.
func (x Index) TryUpdate(ctx context.Context, state *snapshot.Snapshot) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), updateTimeout)
	defer cancel()
	_ = x.Update(ctx, state)
}
