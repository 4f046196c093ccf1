package repo

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/visible"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// errPinTooLate means that a sweep moved the source's horizon past the manifest to be forked,
// before the fork had pinned it.
var errPinTooLate = fault.New(fault.Conflict, "refused: garbage collection keeps running on the source: try again")

// Fork makes a repository that starts with the refs of source, and shares its packs. It copies no
// pack, and publishes nothing in the source.
func (l *Lifecycle) Fork(ctx context.Context, source *snapshot.Snapshot, name Name, scope LFSScope, actor manifest.Actor) (*snapshot.Snapshot, error) {
	for range maxTries {
		forked, err := l.fork(ctx, source, name, scope, manifest.Transaction{Action: manifest.Fork, Actor: actor})
		if !errors.Is(err, errPinTooLate) {
			return forked, err
		}
		later, err := l.Repos.latest(ctx, source.Repo)
		if err != nil {
			return nil, err
		}
		// The caller may have had access only because the source was public.
		if !later.Live() || source.Public && !later.Public {
			return nil, NotFound(Name{source.Name})
		}
		source = later
	}
	return nil, errPinTooLate
}

func (l *Lifecycle) fork(ctx context.Context, source *snapshot.Snapshot, name Name, scope LFSScope, transaction manifest.Transaction) (*snapshot.Snapshot, error) {
	transaction.Source = source.Name
	return l.Repos.create(ctx, name, alwaysAllow, func(fork manifest.RepoID) (fillDraft, error) {
		inheritance, err := l.inheritLFS(ctx, source, fork, scope)
		if err != nil {
			return nil, err
		}
		fill := func(draft *publish.Draft) {
			draft.Version = max(draft.Version, source.Version)
			draft.Format = source.Format
			draft.AnyFormat = source.AnyFormat
			draft.Head = source.Head
			draft.Packs = slices.Clone(source.Packs)
			draft.Tables = source.Tables
			draft.Recent = source.Recent
			draft.Inheritance = inheritance
			draft.Origin = manifest.Origin{Repo: source.Repo, Manifest: source.Link}
			if transaction.Action == manifest.Undelete {
				draft.Rules = source.Rules
			}
			draft.Commit(transaction)
		}
		return fill, l.pin(ctx, source, fork)
	})
}

// pin keeps sweeps from deleting the manifest of source and its values, for as long as the fork
// holder needs them.
//
// It stores the pin and then reads the horizon, while a sweep publishes its horizon and then reads
// the pins. So either a sweep that moves the horizon beyond source sees the pin, or this function
// sees the new horizon.
func (l *Lifecycle) pin(ctx context.Context, source *snapshot.Snapshot, holder manifest.RepoID) error {
	pin := manifest.Pin{Repo: source.Repo, Holder: holder, Time: manifest.At(time.Now()), Manifest: source.Link}
	err := parallel.Each(ctx, store.Parallel, []string{pin.Key(), pin.WitnessKey()}, func(ctx context.Context, key string) error {
		return l.Repos.registry.Store.Create(ctx, key, store.Bytes(nil))
	})
	if err != nil {
		return err
	}
	if err := l.Repos.registry.Store.Flush(ctx); err != nil {
		return err
	}
	current, err := l.Repos.latest(ctx, source.Repo)
	if err == nil && current.Horizon > source.Seq {
		return errPinTooLate
	}
	return err
}

// LFSScope says which of its source's LFS objects a fork inherits.
type LFSScope int

const (
	// ReachableLFS selects the objects whose pointer files are reachable from the source's refs. The
	// selection cannot wait until a download, because by then a writer of the fork could have
	// pushed a pointer file for any object.
	ReachableLFS LFSScope = iota
	// AllLFS selects all objects, for a repository that takes its source's place.
	AllLFS
)

// inheritLFS stores the list of LFS objects that a fork gets from its source. The caller must then
// call pin, which finds out whether a sweep has deleted any of them meanwhile.
func (l *Lifecycle) inheritLFS(ctx context.Context, source *snapshot.Snapshot, fork manifest.RepoID, scope LFSScope) (manifest.Blob, error) {
	reached := l.Repos.Visible.Objects(source, visible.Stranger)
	defer reached.Close()
	inheritance, err := l.LFS.StoreInheritance(ctx, source, fork, func(p lfs.Pointer) (bool, error) {
		if scope == AllLFS {
			return true, nil
		}
		return l.LFS.HasVisiblePointer(ctx, source, reached, p)
	})
	if damage.Is(err) {
		if current, readErr := l.Repos.latest(ctx, source.Repo); readErr == nil && current.Horizon > source.Seq {
			err = errPinTooLate
		}
	}
	return inheritance, err
}
