package upkeep

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const (
	// partSize is the number of repositories in a part, and maxEntryNames the most names that it keeps for each.
	// Together they keep its record below store.MaxMutableSize.
	partSize      = 256
	maxEntryNames = 3
	// A repository that is gone for good is visited in one of every goneRounds rounds, in case a slow upload has
	// left something in it.
	goneRounds = 64
)

var errPartLost = errors.New("the list of repositories is missing or damaged, so the round starts over")

// part is the record of some of a round's repositories. The census writes it, and the node that has visited them
// writes it again.
type part struct {
	Round   string  `json:"round"`
	Entries []entry `json:"entries"`
}

// entry is what the patrol knows of one repository.
type entry struct {
	ID manifest.RepoID `json:"id"`
	// Names are some of the names whose records the census found bound to the repository.
	Names []string `json:"names,omitempty"`
	// Epoch is the repository's epoch after its visit. It is nil until a visit has read it.
	Epoch *uint64 `json:"epoch,omitempty"`
	// Gone says that the repository is emptied, and that no sweep has anything left to delete.
	Gone bool `json:"gone,omitempty"`
}

func partKey(number int) string { return fmt.Sprint(keys.PatrolPrefix, number) }

// goneEntries returns the entries of an earlier round that the round with the given number need not visit.
func goneEntries(earlier []part, round uint64) map[manifest.RepoID]entry {
	gone := map[manifest.RepoID]entry{}
	for _, p := range earlier {
		for _, e := range p.Entries {
			if e.Gone && (uint64(e.ID[0])+round)%goneRounds != 0 {
				gone[e.ID] = e
			}
		}
	}
	return gone
}

// takeCensus does the work that a round needs once, and returns an entry for each repository. It keeps the given
// entries of repositories that are gone, and does not read their names.
func (u *Upkeep) takeCensus(ctx context.Context, now conditions, gone map[manifest.RepoID]entry) ([]entry, findings, error) {
	listed := withoutKeys{u.registry.Store, map[string]bool{}}
	for _, e := range gone {
		for _, name := range e.Names {
			listed.hidden[names.Key(name)] = true
		}
	}
	listing, err := census.Take(ctx, listed)
	if err != nil {
		return nil, findings{}, err
	}
	err = u.addWitnesses(store.Urgently(ctx), listing)
	u.warnIfPaused(ctx, err)
	found := findings{Paused: err != nil || now.paused != nil}
	if !found.Paused {
		u.expire(ctx, now)
	}
	namesOf := map[manifest.RepoID][]string{}
	for text, name := range listing.Names {
		if len(namesOf[name.ID]) < maxEntryNames {
			namesOf[name.ID] = append(namesOf[name.ID], text)
		}
	}
	entries := make([]entry, len(listing.IDs))
	for i, id := range listing.IDs {
		entries[i] = gone[id]
		if !entries[i].Gone {
			entries[i] = entry{ID: id, Names: namesOf[id]}
		}
	}
	return entries, found, nil
}

// withoutKeys leaves some keys, and their witnesses, out of a store's listings.
type withoutKeys struct {
	store.Mutable
	hidden map[string]bool
}

func (w withoutKeys) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for key, err := range w.Mutable.Keys(ctx, prefix) {
			if !w.hidden[strings.TrimPrefix(key, record.WitnessPrefix)] && !yield(key, err) {
				return
			}
		}
	}
}

// storeParts divides a round's entries into parts, and returns their number.
func (u *Upkeep) storeParts(ctx context.Context, round string, entries []entry) (int, error) {
	chunks := slices.Collect(slices.Chunk(entries, partSize))
	return len(chunks), parallel.Range(store.Urgently(ctx), store.Parallel, len(chunks), func(ctx context.Context, i int) error {
		_, err := record.UpdateOrReset(ctx, u.registry.Store, partKey(i+1), func(stored *part) bool {
			*stored = part{Round: round, Entries: chunks[i]}
			return true
		})
		return err
	})
}

// loadParts reads the first count parts, of whatever round. One that is missing or damaged is empty.
func (u *Upkeep) loadParts(ctx context.Context, count int) ([]part, error) {
	parts := make([]part, count)
	return parts, parallel.Range(ctx, store.Parallel, count, func(ctx context.Context, i int) (err error) {
		parts[i], err = record.Load[part](ctx, u.registry.Store, partKey(i+1))
		if errors.Is(err, store.ErrCorrupt) {
			return nil
		}
		return err
	})
}

// loadPart returns the entries of a step.
func (u *Upkeep) loadPart(ctx context.Context, of step) ([]entry, error) {
	stored, err := record.Load[part](ctx, u.registry.Store, partKey(of.number))
	switch {
	case err != nil && !errors.Is(err, store.ErrCorrupt):
		return nil, err
	case stored.Round != of.round.ID:
		return nil, fmt.Errorf("%s: %w", partKey(of.number), errPartLost)
	}
	return stored.Entries, nil
}

// updatePart stores what the visits of a step have found, unless a later round has replaced the part.
func (u *Upkeep) updatePart(ctx context.Context, of step, entries []entry) error {
	_, err := record.Update(store.Urgently(ctx), u.registry.Store, partKey(of.number), func(stored *part) bool {
		stored.Entries = entries
		return stored.Round == of.round.ID
	})
	return err
}
