package catalogue

import (
	"context"
	"errors"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// Add stores an entry of change seq for each member.
func Add(ctx context.Context, s store.Immutable, members []Member, seq uint64) error {
	return parallel.Each(ctx, store.Parallel, members, func(ctx context.Context, m Member) error {
		return s.Create(ctx, Entry{m, seq}.Key(), store.Bytes(nil))
	})
}

// Remove deletes entries that Compare has found to be stale.
func Remove(ctx context.Context, s store.Store, stale []Entry) error {
	if len(stale) == 0 {
		return nil
	}
	// With a ledger tier, a deletion goes straight to the bucket. The pointer that allows it must be there first.
	if err := s.Flush(ctx); err != nil {
		return err
	}
	return parallel.Each(ctx, store.Parallel, stale, func(ctx context.Context, e Entry) error { return s.Delete(ctx, e.Key()) })
}

// EntriesOf returns the stored entries of the given members, for one store call each.
func EntriesOf(ctx context.Context, s store.Immutable, members []Member) ([]Entry, error) {
	found, err := parallel.Map(ctx, store.Parallel, members, func(ctx context.Context, m Member) ([]Entry, error) {
		return entriesUnder(ctx, s, m.Prefix())
	})
	return slices.Concat(found...), err
}

// ByRepository reads the whole catalogue.
func ByRepository(ctx context.Context, s store.Immutable) (map[manifest.RepoID][]Entry, error) {
	all, err := entriesUnder(ctx, s, keys.CataloguePrefix)
	entries := map[manifest.RepoID][]Entry{}
	for _, e := range all {
		entries[e.ID] = append(entries[e.ID], e)
	}
	return entries, err
}

func entriesUnder(ctx context.Context, s store.Immutable, prefix string) (entries []Entry, _ error) {
	for stored, err := range s.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		if e, ok := parseEntry(stored.Key); ok {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// IsComplete reports whether lists may rely on the catalogue.
func IsComplete(ctx context.Context, s store.Immutable) (bool, error) {
	err := damage.ReadMarker(ctx, s, keys.CatalogueComplete)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return false, nil
	case errors.Is(err, store.ErrCorrupt):
		return true, nil // Only the key's name is used.
	}
	return err == nil, err
}

// MarkComplete records that every repository has its entries, once those are durable.
func MarkComplete(ctx context.Context, s store.Store) error {
	if err := s.Flush(ctx); err != nil {
		return err
	}
	if err := s.Create(ctx, keys.CatalogueComplete, store.Bytes(nil)); err != nil {
		return err
	}
	return s.Flush(ctx)
}

// MarkIncomplete is for a program that stores pointers without entries. Lists then do without the catalogue until a
// node has rebuilt it.
func MarkIncomplete(ctx context.Context, s store.Immutable) error {
	return s.Delete(ctx, keys.CatalogueComplete)
}
