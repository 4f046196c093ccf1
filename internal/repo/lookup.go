package repo

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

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

// cachedName is the id that a node has read for a name. In an undamaged store, a name stays bound
// to a repository for as long as that is live under it. The node still rereads the record, so that
// after damage the nodes do not serve different repositories under one name.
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

// lookup is what a name is bound to. It is zero if the name was never used.
type lookup struct {
	repo  *publish.Repo
	state *snapshot.Snapshot
	// previous is the record's Previous. It may be left out if the repository answers to the name.
	previous []manifest.RepoID
}

// answersTo reports whether the repository is live under the name by which it was found.
func (l lookup) answersTo(name Name) bool {
	return l.state != nil && l.state.Live() && l.state.HasName(name.text)
}

// FindLive returns the live repository with the given name, or nil. For a former name it fails with a
// *Redirect. A repository may be found in the cache, but any other answer comes from reads that began during the call.
func (dir *Directory) FindLive(ctx context.Context, name Name, read ReadFunc) (*publish.Repo, error) {
	found, err := dir.findLive(ctx, name, read)
	if errors.Is(err, ErrNotFound) && AsRedirect(err) == nil {
		return nil, nil
	}
	return found.repo, err
}

// findLive is find, but fails unless a repository answers to the name.
func (dir *Directory) findLive(ctx context.Context, name Name, read ReadFunc) (lookup, error) {
	for range 2 {
		found, err := dir.find(ctx, name, read)
		if err != nil {
			return lookup{}, err
		}
		if found.answersTo(name) {
			return found, nil
		}
		last, err := dir.lastHolder(ctx, name, found)
		if err != nil {
			return lookup{}, err
		}
		if renamedBack := (lookup{state: last}).answersTo(name); !renamedBack { // Otherwise the record has moved since it was read.
			return lookup{}, dir.notFound(name, last)
		}
	}
	return lookup{}, NotFound(name)
}

// find returns the repository that name is bound to. If the cached id is of a repository that is live
// under the name, its state comes from read, and may be stale. Any other result is loaded from the
// store during the call.
func (dir *Directory) find(ctx context.Context, name Name, read ReadFunc) (lookup, error) {
	if cached, ok := dir.names.Get(name.key()); ok {
		found, err := dir.findCached(ctx, name, cached, read)
		if found.repo != nil || err != nil {
			return found, err
		}
	}
	began := time.Now()
	bound, err := dir.binding(ctx, name)
	if err != nil || !bound.Exists() {
		return lookup{}, err
	}
	dir.names.Put(name.key(), newCachedName(bound.ID, began))
	found := lookup{repo: dir.registry.Repo(bound.ID), previous: bound.Previous}
	found.state, err = dir.read(ctx, found.repo, (*publish.Repo).Latest)
	if err == nil && found.state.RenamedAt(name.text) != 0 {
		dir.names.Remove(name.key()) // Only the record says whether a former name still leads here.
	}
	return found, err
}

// findCached returns zero unless the cached repository is live and still has the name. It reads the
// name's record in parallel with the repository's pointer, so that adds no round trip.
func (dir *Directory) findCached(ctx context.Context, name Name, cached *cachedName, read ReadFunc) (lookup, error) {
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
	found := lookup{repo: repo, state: state}
	switch {
	case !stillBound:
		return lookup{}, nameErr
	case err != nil:
		return lookup{}, err
	case found.answersTo(name):
		return found, nil
	}
	return lookup{}, nil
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

// idsOf lists the repositories that have a name or were deleted under it, newest first. It includes those that
// have no name yet, and those that cannot be read. It leaves out any that has another name now.
func (dir *Directory) idsOf(ctx context.Context, name Name) (ids []manifest.RepoID, err error) {
	bound, err := dir.binding(ctx, name)
	if err != nil {
		return nil, err
	}
	var renamed *snapshot.Snapshot
	named := false
	for _, id := range bound.IDs() {
		latest, err := dir.registry.Repo(id).Latest(ctx)
		switch {
		case Unreadable(err), err == nil && latest.HasName(name.text):
			ids = append(ids, id)
			named = true
		case err != nil:
			return nil, err
		case latest.Name == "":
			ids = append(ids, id)
		case renamed == nil && latest.EverHadName(name.text):
			renamed = latest
		}
	}
	if len(ids) == 0 || renamed != nil && !named {
		return nil, dir.notFound(name, renamed)
	}
	return ids, nil
}
