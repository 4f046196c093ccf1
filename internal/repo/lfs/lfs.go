// Package lfs keeps the large files and the file locks of Git LFS in the store.
//
//	repos/ID/lfs/OID/GENERATION           an object
//	repos/ID/lfs/OID/GENERATION-purged    empty: that object is gone, for forks too
//	repos/ID/lfs-holds/FORK-DIGEST        empty: a fork reads objects through ID
//	repos/ID/lfs-locks/SHARD              mutable: a list of file locks
//
// A purge deletes an object for good. A hold keeps a deleted repository's objects for a fork. Each
// has a second copy of its key, called its witness: GENERATION-purged-witness and
// lfs-hold-witnesses/FORK-DIGEST. Either of the two keys is enough.
//
// An upload writes one immutable key, and publishes no manifest. A fork's manifest names an
// inheritance: the list of objects that the fork got from its source when it was made. An object
// that is uploaded again after a purge has a new generation, so forks that inherited the old
// generation do not get it.
package lfs

import (
	"context"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/keyed"
	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// maxCachedInherited bounds the total entries of the cached inheritances, which take 48 bytes each.
const maxCachedInherited = 1 << 21

var (
	// ErrNotFound means that a repository neither has nor inherited an object. Other repositories
	// may have it.
	ErrNotFound = fault.New(fault.NotFound, "no such LFS object")
	// ErrPurged means that a repository could read an object until it was purged. It also matches
	// ErrNotFound.
	ErrPurged = fault.Errorf(fault.Purged, "%w any more, since it was purged", ErrNotFound)
)

// Store holds the LFS objects and locks of all repositories. It checks no permissions, and is safe
// for concurrent use.
type Store struct {
	// Meter is optional, and must be set before the first use.
	Meter Meter

	store           store.Store
	blobs           *blobs.Store
	inheritances    *lru.Cache[manifest.Blob, manifest.Inheritance]
	unusualPointers *lru.Cache[manifest.Blob, unusualPointers]
	lockHints       *lru.Cache[manifest.RepoID, *lockHints]
	// updating has a mutex for each shard of locks, which is held while the shard is changed.
	updating keyed.Lock[string]
}

// New returns a Store whose caches are empty.
func New(s store.Store, b *blobs.Store) *Store {
	cost := func(inheritance manifest.Inheritance) int64 {
		return int64(len(inheritance.Objects) + len(inheritance.Lineage) + 16)
	}
	return &Store{
		store:           s,
		blobs:           b,
		inheritances:    lru.New[manifest.Blob](maxCachedInherited, cost),
		unusualPointers: lru.New[manifest.Blob](maxUnusualPointers, unusualPointers.cost),
		lockHints:       lru.New[manifest.RepoID, *lockHints](maxLockHints, nil),
	}
}

// Find returns the object that a repository reads for an oid: its own, or else
// one that it inherited.
func (s *Store) Find(ctx context.Context, repo *snapshot.Snapshot, oid manifest.Digest) (Object, error) {
	object, _, err := s.find(ctx, repo, oid)
	return object, err
}

// find is like Find, but also returns what the repository itself stores for the oid.
func (s *Store) find(ctx context.Context, repo *snapshot.Snapshot, oid manifest.Digest) (Object, oidState, error) {
	own, err := s.stateOf(ctx, repo.Repo, oid)
	if object, ok := own.current(); ok || err != nil {
		return object, own, err
	}
	if own.nextGeneration > 0 {
		return Object{}, own, withOID(oid, ErrPurged)
	}
	inheritance, err := s.Inheritance(ctx, repo.Manifest)
	if err != nil {
		return Object{}, own, err
	}
	listed, ok := inheritance.Find(oid)
	if !ok {
		return Object{}, own, withOID(oid, ErrNotFound)
	}
	object, err := s.findInherited(ctx, inheritance, listed)
	return object, own, err
}

// findInherited checks that no repository between the fork and the object's owner has purged the
// object since the fork was made.
func (s *Store) findInherited(ctx context.Context, inheritance manifest.Inheritance, listed manifest.Inherited) (Object, error) {
	object := Object{inheritance.Lineage[listed.Owner], listed.OID, listed.Generation, listed.Size}
	for _, repo := range inheritance.Lineage[:listed.Owner+1] {
		state, err := s.stateOf(ctx, repo, object.OID)
		isOwner := repo == object.Repo
		switch {
		case err != nil:
			return Object{}, err
		case !isOwner && state.nextGeneration > 0, isOwner && state.purged(object):
			return Object{}, withOID(object.OID, ErrPurged)
		case isOwner && !slices.Contains(state.objects, object):
			return Object{}, withOID(object.OID, ErrNotFound)
		}
	}
	return object, nil
}

// NotFound is the error for an object that a repository lacks, or hides from a caller.
func NotFound(oid manifest.Digest) error { return withOID(oid, ErrNotFound) }

func withOID(oid manifest.Digest, err error) error { return fmt.Errorf("%w: %s", err, oid) }
