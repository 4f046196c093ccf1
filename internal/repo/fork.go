package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// ForkRequest is a request to make a fork.
type ForkRequest struct {
	Name Name
	// At, unless it is zero, is the change of the source to start from. The caller must have checked that the
	// actor may see the source's history.
	At uint64
	// Lifetime, unless it is zero, is how long the fork is to exist.
	Lifetime time.Duration
	LFS      LFSScope
	Actor    manifest.Actor
	// Maker is the identity that may delete the fork: see access.Caller.Identity.
	Maker string
}

// newFork is what the first manifest of a fork says, apart from what it takes from its source.
type newFork struct {
	name Name
	// sourceName is the source's present name, which an earlier change of it may not have.
	sourceName  string
	scope       LFSScope
	transaction manifest.Transaction
	maker       string
	lifetime    time.Duration
}

// Fork makes a repository that starts with the refs of source, and shares its packs. It copies no
// pack, and publishes nothing in the source.
func (l *Lifecycle) Fork(ctx context.Context, source *snapshot.Snapshot, request ForkRequest) (*snapshot.Snapshot, error) {
	fork := newFork{
		name: request.Name, sourceName: source.Name, scope: request.LFS, lifetime: request.Lifetime,
		transaction: manifest.Transaction{Action: manifest.Fork, Actor: request.Actor},
	}
	err := l.Repos.RequireVersion2(ctx, "a fork that expires")
	switch {
	case err == nil:
		fork.maker = cmp.Or(request.Maker, request.Actor.User)
	case request.Lifetime != 0:
		return nil, err
	}
	if request.At != 0 {
		return l.forkAt(ctx, source, request.At, fork)
	}
	return l.forkLatest(ctx, source, fork)
}

// forkLatest starts over from a later state of the source if a sweep has passed the given one.
func (l *Lifecycle) forkLatest(ctx context.Context, source *snapshot.Snapshot, fork newFork) (*snapshot.Snapshot, error) {
	for range maxTries {
		forked, err := l.fork(ctx, source, fork)
		if !errors.Is(err, errPinTooLate) {
			return forked, err
		}
		later, err := l.Repos.latest(ctx, source.Repo)
		if err != nil {
			return nil, err
		}
		// The caller may have had access only because the source was public, or by its former name.
		if !later.Live() || !later.HasName(source.Name) || source.Public && !later.Public {
			return nil, NotFound(Name{source.Name})
		}
		source = later
	}
	return nil, errPinTooLate
}

// forkAt forks one change of the source, and never another in its place.
func (l *Lifecycle) forkAt(ctx context.Context, source *snapshot.Snapshot, seq uint64, fork newFork) (forked *snapshot.Snapshot, err error) {
	old, err := source.At(ctx, seq)
	err = l.explainIfSwept(ctx, source.Repo, seq, err)
	if err == nil {
		forked, err = l.fork(ctx, old, fork)
	}
	if errors.Is(err, errPinTooLate) {
		return nil, fmt.Errorf("change %d is %w: garbage collection has just removed it", seq, snapshot.ErrNotRetained)
	}
	return forked, err
}

func (l *Lifecycle) fork(ctx context.Context, source *snapshot.Snapshot, fork newFork) (*snapshot.Snapshot, error) {
	fork.transaction.Source = fork.sourceName
	return l.Repos.create(ctx, fork.name, alwaysAllow, func(id manifest.RepoID) (fillDraft, error) {
		inheritance, err := l.inheritLFS(ctx, source, id, fork.scope)
		if err != nil {
			return nil, err
		}
		var expires manifest.Time
		if fork.lifetime != 0 {
			expires = manifest.At(time.Now().Add(fork.lifetime))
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
			draft.ForkedBy = fork.maker
			draft.Expires = expires
			if fork.transaction.Action == manifest.Undelete {
				draft.Rules = source.Rules
				draft.AnnotationTables = source.AnnotationTables
				draft.RecentAnnotations = source.RecentAnnotations
			}
			draft.Commit(fork.transaction)
		}
		return fill, l.pin(ctx, source, id, l.Repos.forks.KeysOfNew(id, expires))
	})
}

// pin keeps sweeps from deleting the manifest of source and its values, for as long as the fork
// holder needs them. It stores the fork's indexKeys in the same round trip.
//
// It stores the pin and then reads the horizon, while a sweep publishes its horizon and then reads
// the pins. So either a sweep that moves the horizon beyond source sees the pin, or this function
// sees the new horizon.
func (l *Lifecycle) pin(ctx context.Context, source *snapshot.Snapshot, holder manifest.RepoID, indexKeys []string) error {
	pin := manifest.Pin{Repo: source.Repo, Holder: holder, Time: manifest.At(time.Now()), Manifest: source.Link}
	err := parallel.Each(ctx, store.Parallel, append(indexKeys, pin.Key(), pin.WitnessKey()), func(ctx context.Context, key string) error {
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
	return inheritance, l.explainIfSwept(ctx, source.Repo, source.Seq, err)
}

// explainIfSwept returns errPinTooLate in place of an error that looks like damage, if a sweep has passed the
// change that was being read.
func (l *Lifecycle) explainIfSwept(ctx context.Context, source manifest.RepoID, seq uint64, err error) error {
	if damage.Is(err) {
		if current, readErr := l.Repos.latest(ctx, source); readErr == nil && current.Horizon > seq {
			return errPinTooLate
		}
	}
	return err
}
