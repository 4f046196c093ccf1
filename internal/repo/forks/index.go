// Package forks finds the forks of a repository, and deletes forks when they expire.
//
// Both jobs use an index of empty keys, which only a store of format 2 has:
//
//	forks/made/SOURCE/FORK     FORK was made from SOURCE. Unlike the fork's pin, this key outlasts a full repack.
//	forks/deleted/SOURCE/FORK  FORK is deleted, so a list of forks need not read it.
//	forks/expiries/TIME-FORK   FORK is to be deleted at TIME.
//
// The keys only say where to look. A fork's manifest decides whether it is listed and when it expires, and the
// patrol rebuilds the keys from the manifests.
package forks

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// updateTimeout limits how long a deletion or an undeletion waits for the index.
const updateTimeout = 5 * time.Second

// Index is the index of a store's forks. It holds no state of its own.
type Index struct {
	Registry *publish.Registry
}

func madePrefix(source manifest.RepoID) string { return keys.ForkPrefix + source.String() + "/" }

func deletedPrefix(source manifest.RepoID) string {
	return keys.DeletedForkPrefix + source.String() + "/"
}

func (x Index) enabled() bool { return x.Registry.Version() >= manifest.Version2 }

// KeysOfNew returns the keys to store before a fork's first manifest is published. expires may be zero.
func (x Index) KeysOfNew(source, fork manifest.RepoID, expires manifest.Time) []string {
	if !x.enabled() {
		return nil
	}
	needed := []string{madePrefix(source) + fork.String()}
	if expires != 0 {
		needed = append(needed, expiry{expires, fork}.key())
	}
	return needed
}

// Candidates returns, in order, the ids of the repositories that may be live forks of source. It includes the
// holders of pins, since the index lacks the forks that were made in format 1 until upkeep has added them.
func (x Index) Candidates(ctx context.Context, source manifest.RepoID) ([]manifest.RepoID, error) {
	found, err := x.idsUnder(ctx, madePrefix(source))
	if err != nil {
		return nil, err
	}
	pins, err := x.Registry.Blobs.Pins(ctx, source, "")
	if err != nil {
		return nil, err
	}
	for _, pin := range pins {
		found[pin.Holder] = true
	}
	deleted, err := x.idsUnder(ctx, deletedPrefix(source))
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(found, func(id manifest.RepoID, _ bool) bool { return deleted[id] })
	return slices.SortedFunc(maps.Keys(found), manifest.RepoID.Compare), nil
}

func (x Index) idsUnder(ctx context.Context, prefix string) (map[manifest.RepoID]bool, error) {
	ids := map[manifest.RepoID]bool{}
	for entry, err := range x.Registry.Store.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		var id manifest.RepoID
		if id.UnmarshalText([]byte(path.Base(entry.Key))) == nil {
			ids[id] = true
		}
	}
	return ids, nil
}

// Update makes the index agree with a repository's state. It does nothing unless the repository is a fork.
func (x Index) Update(ctx context.Context, state *snapshot.Snapshot) error {
	if !x.enabled() || state.Origin.Repo == (manifest.RepoID{}) {
		return nil
	}
	for {
		changed, err := x.write(ctx, state)
		if err != nil || !changed {
			return err
		}
		// An undeletion may have updated the index first, and the fork must not stay marked as deleted.
		latest, err := x.Registry.Repo(state.Repo).Latest(ctx)
		if err != nil || latest.Live() == state.Live() {
			return err
		}
		state = latest
	}
}

// TryUpdate is Update after a deletion or an undeletion. That change stands even if its caller has gone or the
// index cannot be written, so the error is dropped and the patrol makes up for it.
func (x Index) TryUpdate(ctx context.Context, state *snapshot.Snapshot) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), updateTimeout)
	defer cancel()
	_ = x.Update(ctx, state)
}

// write stores and deletes a fork's keys as its state requires, and reports whether any was wrong.
func (x Index) write(ctx context.Context, fork *snapshot.Snapshot) (changed bool, err error) {
	source := fork.Origin.Repo
	wanted := map[string]bool{
		madePrefix(source) + fork.Repo.String():    !fork.Tombstone.Emptied,
		deletedPrefix(source) + fork.Repo.String(): fork.Deleted() && !fork.Tombstone.Emptied,
	}
	if fork.Expires != 0 {
		wanted[expiry{fork.Expires, fork.Repo}.key()] = fork.Live()
	}
	changes, err := parallel.Map(ctx, store.Parallel, slices.Collect(maps.Keys(wanted)), func(ctx context.Context, key string) (bool, error) {
		return x.setKey(ctx, key, wanted[key])
	})
	return slices.Contains(changes, true), err
}

// setKey stores or deletes a key, unless it is as wanted. A corrupt key counts as stored, since only its name is used.
func (x Index) setKey(ctx context.Context, key string, wanted bool) (changed bool, err error) {
	err = damage.ReadMarker(ctx, x.Registry.Store, key)
	stored := !errors.Is(err, store.ErrNotFound)
	switch {
	case err != nil && !damage.Is(err):
		return false, err
	case stored == wanted:
		return false, nil
	case wanted:
		return true, x.Registry.Store.Create(ctx, key, store.Bytes(nil))
	}
	return true, x.Registry.Store.Delete(ctx, key)
}
