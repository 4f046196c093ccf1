package upkeep

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// sweepSettles is how long after its start a sweep is taken to have deleted its garbage. Until then, a slow request
// may put a swept value back in a cache.
const sweepSettles = time.Hour

// cacheCheck is the state of a node's search for swept values in its caches.
type cacheCheck struct {
	// round is the round after which the node last checked, and at is when.
	round string
	at    time.Time
	// clean has, for some cached repositories, the epoch whose sweep has left nothing in the caches.
	clean map[manifest.RepoID]uint64
}

// checkCaches drops what any node has swept from this node's caches, so that a purged secret leaves them even if
// nobody reads the repository here again. It runs after each round, and also if rounds have stopped. It reads only
// the cached repositories, and of those only the ones that the round does not show to be unswept since the last check.
func (p *patrol) checkCaches(ctx context.Context, state schedule) {
	newRound := state.Last.ID != "" && state.Last.ID != p.caches.round
	if !newRound && time.Since(p.caches.at) < 2*p.conditions.retain.patrolPeriod() {
		return
	}
	cached := p.registry.Blobs.CachedRepos()
	if p.Hooks.Cached != nil {
		cached = append(cached, p.Hooks.Cached()...)
	}
	slices.SortFunc(cached, manifest.RepoID.Compare)
	cached = slices.Compact(cached)
	var epochs map[manifest.RepoID]uint64
	if newRound && len(cached) > state.Parts {
		epochs = p.epochsInLastRound(ctx, state)
	}
	clean := map[manifest.RepoID]uint64{}
	for _, id := range cached {
		if epoch, visited := epochs[id]; visited && epoch == p.caches.clean[id] {
			clean[id] = epoch
			continue
		}
		snap, err := p.registry.Repo(id).Latest(ctx)
		if damage.Is(err) || errors.Is(err, codec.ErrNewer) {
			continue // The round reports it.
		}
		if err != nil {
			p.logFailure(jobKey{id, "drop swept values"}, err)
			return
		}
		if snap.Epoch > 0 {
			p.dropSweptAgain(snap)
		}
		if time.Since(snap.Swept.UTC()) >= sweepSettles {
			clean[id] = snap.Epoch
		}
	}
	p.caches = cacheCheck{round: state.Last.ID, at: time.Now(), clean: clean}
}

// epochsInLastRound returns the epochs that the last round found, as far as its parts can still be read.
func (p *patrol) epochsInLastRound(ctx context.Context, state schedule) map[manifest.RepoID]uint64 {
	parts, _ := p.loadParts(ctx, state.Parts) // The caller reads the repositories that are left out.
	epochs := map[manifest.RepoID]uint64{}
	for _, stored := range parts {
		for _, e := range stored.Entries {
			if stored.Round == state.Last.ID && e.Epoch != nil {
				epochs[e.ID] = *e.Epoch
			}
		}
	}
	return epochs
}
