package keeper

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// listingLifetime is how long one listing of the catalogue serves the patrol.
const listingLifetime = 10 * time.Minute

// Visit is the patrol's hook, and mends the entries of one repository. Many visits share one listing of the
// catalogue, so a repository whose entries are right costs no store call of its own.
func (k *Keeper) Visit(ctx context.Context, state *snapshot.Snapshot) error {
	if !k.enabled() {
		return nil
	}
	entries, listedAt, err := k.listing.entriesOf(ctx, k.registry.Store, state.Repo)
	if err != nil {
		return err
	}
	// The patrol seldom returns to an emptied repository, so it must not miss an entry that is newer than the listing.
	if state.Tombstone.Emptied && state.Tombstone.Time >= manifest.At(listedAt.Add(-listingLifetime)) {
		recent, err := catalogue.EntriesOf(ctx, k.registry.Store, catalogue.PossibleMembers(state.Repo, state.Manifest))
		if err != nil {
			return err
		}
		entries = slices.Concat(entries, recent)
	}
	found, err := k.recheck(ctx, repository{id: state.Repo, entries: entries}, state)
	if err != nil {
		return err
	}
	return k.mend(ctx, found)
}

// sharedListing is a recent listing of the whole catalogue.
type sharedListing struct {
	mu       sync.Mutex
	entries  map[manifest.RepoID][]catalogue.Entry
	listedAt time.Time
	// served has the repositories that were asked for. One that is asked for again shows that a new round has begun.
	served map[manifest.RepoID]bool
}

func (l *sharedListing) entriesOf(ctx context.Context, s store.Immutable, id manifest.RepoID) (_ []catalogue.Entry, listedAt time.Time, _ error) {
	l.dropIfOld()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries == nil || l.served[id] {
		began := time.Now()
		entries, err := catalogue.ByRepository(ctx, s)
		if err != nil {
			return nil, time.Time{}, err
		}
		l.entries = entries
		l.listedAt = began
		l.served = map[manifest.RepoID]bool{}
	}
	l.served[id] = true
	return l.entries[id], l.listedAt, nil
}

func (l *sharedListing) dropIfOld() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.listedAt) > listingLifetime {
		l.entries = nil
		l.served = nil
	}
}
