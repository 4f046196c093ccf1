package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const (
	// maxTries bounds the loops that start over when they lose a race.
	maxTries = 16
	// nameTTL is how long a node trusts a cached name before it reads the name's record again.
	// confirmTimeout is how long a request waits for that read.
	nameTTL        = 2 * time.Second
	confirmTimeout = time.Second
)

// cachedName is the id that a node has read for a name. In an undamaged store, a live repository
// never loses its name. The node still rereads the record, so that after damage the nodes do not
// serve different repositories under one name.
type cachedName struct {
	id     manifest.RepoID
	readAt atomic.Pointer[time.Time]
}

func newCachedName(id manifest.RepoID, read time.Time) *cachedName {
	cached := &cachedName{id: id}
	cached.readAt.Store(&read)
	return cached
}

func (c *cachedName) fresh() bool { return time.Since(*c.readAt.Load()) < nameTTL }

// ReadFunc reads a repository's state. It is (*publish.Repo).Known or (*publish.Repo).Latest.
type ReadFunc func(*publish.Repo, context.Context) (*snapshot.Snapshot, error)

// FindLive returns the live repository with the given name, or nil. A repository may be found in
// the cache, but the answer nil always comes from reads that began during the call.
func (dir *Directory) FindLive(ctx context.Context, name Name, read ReadFunc) (*publish.Repo, error) {
	repo, state, err := dir.find(ctx, name, read)
	if err != nil || repo == nil || !state.Live() {
		return nil, err
	}
	return repo, nil
}

// find returns the repository that name is bound to, or nil. If the cached id is of a live
// repository, its state comes from read, and may be stale. Any other result is loaded from the
// store during the call.
func (dir *Directory) find(ctx context.Context, name Name, read ReadFunc) (*publish.Repo, *snapshot.Snapshot, error) {
	if cached, ok := dir.names.Get(name.key()); ok {
		repo, state, err := dir.findCached(ctx, name, cached, read)
		if repo != nil || err != nil {
			return repo, state, err
		}
	}
	began := time.Now()
	bound, err := dir.binding(ctx, name)
	if err != nil || !bound.Exists() {
		return nil, nil, err
	}
	dir.names.Put(name.key(), newCachedName(bound.ID, began))
	repo := dir.registry.Repo(bound.ID)
	state, err := dir.read(ctx, repo, (*publish.Repo).Latest)
	return repo, state, err
}

// findCached returns nil unless the cached repository is live and still has the name. It reads the
// name's record in parallel with the repository's pointer, so that adds no round trip.
func (dir *Directory) findCached(ctx context.Context, name Name, cached *cachedName, read ReadFunc) (*publish.Repo, *snapshot.Snapshot, error) {
	stillBound := true
	var nameErr error
	var confirming sync.WaitGroup
	if !cached.fresh() {
		confirming.Go(func() {
			stillBound, nameErr = dir.confirmations.DoFresh(ctx, cached, func() (bool, error) { return dir.confirm(ctx, name, cached) })
		})
	}
	repo := dir.registry.Repo(cached.id)
	state, err := dir.read(ctx, repo, read)
	confirming.Wait()
	switch {
	case !stillBound:
		return nil, nil, nameErr
	case err != nil:
		return repo, nil, err
	case state.Live() && strings.EqualFold(state.Name, name.text):
		return repo, state, nil
	}
	return nil, nil, nil
}

// confirm reports whether the name is still bound as cached. If the store does not answer, the
// cached binding counts as confirmed, because a cluster with a ledger tier must keep serving while
// its bucket is down.
func (dir *Directory) confirm(ctx context.Context, name Name, cached *cachedName) (bool, error) {
	if cached.fresh() { // Another request has just confirmed it.
		return true, nil
	}
	limited, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	bound, err := dir.binding(limited, name)
	switch {
	case errors.Is(err, store.ErrCorrupt) || ctx.Err() != nil:
		return false, cmp.Or(err, ctx.Err())
	case err == nil && !bound.Exists():
		return false, record.Missing(name.key())
	case err == nil && bound.ID != cached.id:
		return false, nil
	}
	cached.readAt.Store(new(time.Now()))
	return true, nil
}

func (dir *Directory) binding(ctx context.Context, name Name) (names.Binding, error) {
	return names.Load(ctx, dir.registry.Store, name.text)
}

// reserve is AutoCreator.Reserve with any creationCheck. It also returns the repository's state.
func (dir *Directory) reserve(ctx context.Context, name Name, mayCreate creationCheck) (*publish.Repo, *snapshot.Snapshot, error) {
	for range backoff.Tries(ctx, maxTries) {
		repo, state, err := dir.find(ctx, name, (*publish.Repo).Latest)
		if err != nil || repo != nil && state.Live() {
			return repo, state, err
		}
		if err := mayCreate(ctx, name, state); err != nil {
			return nil, nil, err
		}
		if repo != nil && !state.Deleted() {
			return repo, state, nil
		}
		if err := dir.rebind(ctx, name, state); err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, fault.Errorf(fault.Conflict, "refused: repositories named %s keep being created and deleted: try again", name)
}

// rebind binds name to a new id. old is the deleted repository that has the name, or nil. rebind
// does nothing if the name is already bound to another id, or if old has been undeleted.
func (dir *Directory) rebind(ctx context.Context, name Name, old *snapshot.Snapshot) error {
	var from manifest.RepoID
	if old != nil {
		state, err := dir.registry.Repo(old.Repo).Publish(ctx, releaseName(old.Tombstone.Time))
		if err != nil {
			// err is not wrapped. It may say that the outcome is unknown, but the change that the
			// user asked for has certainly not been made.
			return fmt.Errorf("%w: could not release the name %s: %s", store.ErrUnavailable, name, err.Error())
		}
		if !state.Tombstone.NameReleased {
			return nil
		}
		from = old.Repo
	}
	_, err := record.Update(ctx, dir.registry.Store, name.key(), func(b *names.Binding) bool {
		if b.ID != from {
			return false
		}
		b.PassTo(manifest.NewRepoID())
		return true
	})
	return err
}

// releaseName returns the change that lets a deleted repository's name go to another. It ignores a
// later deletion than the given one, since that has a retention period of its own.
func releaseName(deleted manifest.Time) publish.Change {
	return publish.Change{Alone: true, Apply: func(_ context.Context, draft *publish.Draft) error {
		if draft.Deleted() && draft.Tombstone.Time == deleted && !draft.Tombstone.NameReleased {
			draft.Tombstone.NameReleased = true
			draft.Commit(manifest.Transaction{Action: manifest.ReleaseName})
		}
		return nil
	}}
}

// idsOf lists the repositories that have or had a name, newest first.
func (dir *Directory) idsOf(ctx context.Context, name Name) ([]manifest.RepoID, error) {
	bound, err := dir.binding(ctx, name)
	if err == nil && !bound.Exists() {
		return nil, NotFound(name)
	}
	return bound.IDs(), err
}
