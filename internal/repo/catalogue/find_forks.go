package catalogue

import (
	"context"
	"math"
	"slices"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

// minForksPerCall is how many selected forks a store call must find to be worth its cost.
const minForksPerCall = 20

// FindForks returns, in order, the first limit ids of selected forks of source that sort after the given one. It
// returns fewer only if there are no more.
func FindForks(ctx context.Context, s store.Immutable, selection Selection, source, after manifest.RepoID, limit int) ([]manifest.RepoID, error) {
	sets := forksOf(source)
	scanByID := func(set Set, accept func(Entry) bool) *scan {
		return &scan{store: s, set: set, accept: accept, group: byID, limit: limit, position: string(set.of(after))}
	}
	isAfter := func(e Entry) bool { return e.ID.Compare(after) > 0 }
	matches := func(e Entry) bool { return isAfter(e) && selection.Matches(e.Name) }
	ranges := selection.ranges(sets.byName)[sets.byName]
	matching := scanByID(sets.byID, matches)
	sparse, err := matching.readWhileDense(ctx, len(ranges))
	if err == nil && sparse {
		// Ids are random, so few of all the forks match. It is cheaper to read those by name.
		matching = &scan{store: s, set: sets.byName, accept: matches, group: byName, limit: math.MaxInt}
		err = matching.readRanges(ctx, ranges)
	}
	publicForks := scanByID(sets.public, isAfter)
	if err == nil && selection.needsPublicSet() {
		err = publicForks.readRanges(ctx, []string{string(sets.public)})
	}
	if err != nil {
		return nil, err
	}
	var ids []manifest.RepoID
	for _, e := range slices.Concat(matching.found, publicForks.found) {
		ids = append(ids, e.ID)
	}
	slices.SortFunc(ids, manifest.RepoID.Compare)
	ids = slices.Compact(ids)
	return ids[:min(len(ids), limit)], nil
}

// readWhileDense reads the whole set, but gives up once maxWasted store calls have found too little.
func (s *scan) readWhileDense(ctx context.Context, maxWasted int) (gaveUp bool, _ error) {
	for wasted := 0; wasted < maxWasted; {
		before := s.groups
		more, err := s.readPage(ctx, string(s.set))
		if err != nil || !more || s.full {
			return false, err
		}
		if s.groups-before < minForksPerCall {
			wasted++
		}
	}
	return true, nil
}
