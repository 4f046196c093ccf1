package repo

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/backoff"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/publish"
	"github.com/refkeeper/refkeeper/internal/record"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// NamePrefix begins the mutable keys that map names to repositories.
const NamePrefix = "names/"

const (
	maxPrevious = 32
	// maxTries bounds the loops that start over when they lose a race.
	maxTries = 16
)

// binding is the record of a name. It is written before the repository's first
// manifest, and moves to another repository only after a tombstone that says so.
// So a repository that is live still has its name, and a node that has read a
// binding need not read it again while the repository lives.
type binding struct {
	ID manifest.RepoID `json:"id"`
	// Previous are the deleted repositories that had the name, newest first.
	Previous []manifest.RepoID `json:"previous,omitempty"`
}

// find returns the repository that name is bound to, or nil. A live snapshot may
// come from read. Any other answer is from reads that began during the call.
func (h *Host) find(ctx context.Context, name Name, read func(*publish.Repo, context.Context) (*snapshot.Snapshot, error)) (*publish.Repo, *snapshot.Snapshot, error) {
	if id, ok := h.names.Get(name.key()); ok {
		r := h.registry.Repo(id)
		if s, err := read(r, ctx); err != nil || s.Live() {
			return r, s, err
		}
	}
	bound, err := h.binding(ctx, name)
	if err != nil || bound.ID == (manifest.RepoID{}) {
		return nil, nil, err
	}
	h.names.Put(name.key(), bound.ID)
	r := h.registry.Repo(bound.ID)
	s, err := r.Latest(ctx)
	return r, s, err
}

func (h *Host) binding(ctx context.Context, name Name) (binding, error) {
	return record.Load[binding](ctx, h.registry.Store, name.key())
}

// claim returns the repository of that name: a live one, or one that has no
// manifest yet and exists as soon as anyone publishes its first.
func (h *Host) claim(ctx context.Context, name Name) (*publish.Repo, *snapshot.Snapshot, error) {
	for range backoff.Tries(ctx, maxTries) {
		r, s, err := h.find(ctx, name, (*publish.Repo).Latest)
		if err != nil || r != nil && !s.Deleted() {
			return r, s, err
		}
		if err := h.rebind(ctx, name, r); err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, fmt.Errorf("%w: the name %s keeps changing hands: try again", ErrRefused, name)
}

// rebind gives name a new id, unless it is no longer bound to old, which may be
// nil, or old was undeleted.
func (h *Host) rebind(ctx context.Context, name Name, old *publish.Repo) error {
	var from manifest.RepoID
	if old != nil {
		s, err := old.Publish(ctx, publish.Change{Apply: releaseName, Alone: true})
		if err != nil {
			// Whatever became of that, the caller's own change was not made.
			return fmt.Errorf("%w: free the name %s: %s", store.ErrUnavailable, name, err.Error())
		}
		if !s.Tombstone.Replaced {
			return nil
		}
		from = old.ID
	}
	_, err := record.Update(ctx, h.registry.Store, name.key(), func(b *binding) bool {
		if b.ID != from {
			return false
		}
		if b.ID = manifest.NewRepoID(); old != nil {
			b.Previous = append([]manifest.RepoID{from}, b.Previous[:min(len(b.Previous), maxPrevious-1)]...)
		}
		return true
	})
	return err
}

func releaseName(_ context.Context, d *publish.Draft) error {
	if d.Deleted() && !d.Tombstone.Replaced {
		d.Tombstone.Replaced = true
		d.Commit(manifest.Transaction{Action: manifest.ReleaseName})
	}
	return nil
}
