// Package repo implements the operations on a repository that users ask for by its name.
//
// A Directory finds repositories, and binds names to new ones. Each other job has a type of its
// own: Lifecycle, AutoCreator, Settings, Restorer, Maintenance and LFSUploads. Pushes are in
// package push. Every change goes through package publish.
//
// A repository is a chain of immutable manifests in the store, and one mutable pointer names the
// current manifest. Package format/manifest defines both, snapshot reads them, upkeep compacts
// packs and deletes garbage, and integrity and repair deal with damage. The terms that these packages
// share, such as sweep, horizon, pin and witness, are defined in docs/understand/concepts.md.
package repo

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/keyed"
	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/forks"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/visible"
	"github.com/refkeeper/refkeeper/internal/store"
)

const maxCachedNames = 1 << 16

var (
	// ErrNotFound means that no repository has the name.
	ErrNotFound = names.ErrNotFound
	// ErrExists means that a repository has the name already.
	ErrExists = fault.New(fault.Exists, "repository already exists")
	// ErrNoSuchRef means that a request names a ref that is not there.
	ErrNoSuchRef = fault.New(fault.NoSuchRef, "no such ref")
	// ErrStale means that a ref does not have the old value that a request named.
	ErrStale = fault.New(fault.Stale, "stale info")
)

// Directory finds repositories by name. It is safe for concurrent use.
type Directory struct {
	// Visible finds what a reader may see in a repository.
	Visible *visible.Finder

	registry      *publish.Registry
	forks         forks.Index
	names         *lru.Cache[string, *cachedName]
	confirmations keyed.Flight[*cachedName, bool]
}

// NewDirectory returns a directory whose cache of names is empty.
func NewDirectory(registry *publish.Registry, finder *visible.Finder) *Directory {
	names := lru.New[string, *cachedName](maxCachedNames, nil)
	return &Directory{Visible: finder, registry: registry, forks: forks.Index{Registry: registry}, names: names}
}

// Open returns a snapshot that holds every change acknowledged before the call. It checks no
// permissions, so a read on behalf of a caller must go through package access. For a former name it
// fails with a *Redirect.
func (dir *Directory) Open(ctx context.Context, name Name) (*snapshot.Snapshot, error) {
	_, s, err := dir.open(ctx, name)
	return s, err
}

func (dir *Directory) open(ctx context.Context, name Name) (*publish.Repo, *snapshot.Snapshot, error) {
	found, err := dir.findLive(ctx, name, (*publish.Repo).Latest)
	return found.repo, found.state, err
}

// latest reads the newest state of a repository, whether it is live or not.
func (dir *Directory) latest(ctx context.Context, id manifest.RepoID) (*snapshot.Snapshot, error) {
	return dir.read(ctx, dir.registry.Repo(id), (*publish.Repo).Latest)
}

// read reads a repository's state. It first deletes a fork that has expired, so that no request finds one live.
func (dir *Directory) read(ctx context.Context, repo *publish.Repo, read ReadFunc) (*snapshot.Snapshot, error) {
	state, err := read(repo, ctx)
	if err != nil {
		return nil, err
	}
	return dir.forks.DeleteIfExpired(ctx, state)
}

// change publishes a change to the live repository with the given name.
func (dir *Directory) change(ctx context.Context, name Name, apply func(context.Context, *publish.Draft) error) (*snapshot.Snapshot, error) {
	repo, _, err := dir.open(ctx, name)
	if err != nil {
		return nil, err
	}
	return repo.Publish(ctx, ifLive(name, apply))
}

// Unreadable reports whether err means that a repository exists but cannot be read.
func Unreadable(err error) bool {
	return errors.Is(err, store.ErrCorrupt) || errors.Is(err, codec.ErrNewer)
}

// NotFound is the error for a repository that is missing, or hidden from a caller.
func NotFound(name Name) error { return fmt.Errorf("%w: %s", ErrNotFound, name) }

// ifLive returns a change that calls apply, or is refused if the repository is no longer live
// under name by then.
func ifLive(name Name, apply func(context.Context, *publish.Draft) error) publish.Change {
	return publish.Change{Alone: true, Apply: func(ctx context.Context, draft *publish.Draft) error {
		if err := RequireName(draft.Base.Manifest, name); err != nil {
			return err
		}
		return apply(ctx, draft)
	}}
}

// Version returns the version of the storage format that this node writes.
func (dir *Directory) Version() manifest.Version { return dir.registry.Version() }

// RequireVersion2 refuses a feature, such as "a landing", in a store that still has format 1.
func (dir *Directory) RequireVersion2(ctx context.Context, feature string) error {
	if dir.Version() < manifest.Version2 {
		stored, err := census.Format(ctx, dir.registry.Store) // Another node may have upgraded the store.
		if err != nil {
			return err
		}
		dir.registry.RaiseVersion(stored)
	}
	if dir.Version() < manifest.Version2 {
		return fault.Errorf(fault.Conflict,
			`refused: %s needs storage format 2, and this store has format 1: the server's admin can raise it with "refkeeper store upgrade"`, feature)
	}
	return nil
}
