package pack

import (
	"context"
	"iter"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// The functions in this file load blocks for many objects at once, which a caller is about to read
// one by one. They are only hints, and report no errors. They do nothing until the Set has had to
// wait for the store, so a caller may use them freely.

// MaxPrefetch is how many objects a caller should prefetch at a time.
const MaxPrefetch = 256

// IsCold reports whether the Set has had to wait for the store.
func (s *Set) IsCold() bool { return slices.ContainsFunc(s.packs, (*member).isCold) }

// EachWithPrefetch yields each id with its index, as slices.All does. Once the Set is cold, it calls prefetch,
// which is one of the Set's prefetch functions, for each next batch of ids.
func (s *Set) EachWithPrefetch(ctx context.Context, ids []object.ID, prefetch func(context.Context, []object.ID)) iter.Seq2[int, object.ID] {
	return func(yield func(int, object.ID) bool) {
		prefetched := 0
		for i, id := range ids {
			if i >= prefetched && s.IsCold() {
				prefetched = min(i+MaxPrefetch, len(ids))
				prefetch(ctx, ids[i:prefetched])
			}
			if !yield(i, id) {
				return
			}
		}
	}
}

// PrefetchNumbers prepares for calls of Number.
func (s *Set) PrefetchNumbers(ctx context.Context, ids []object.ID) {
	s.prefetchRows(ctx, needPosition, ids)
}

// PrefetchTypes prepares for calls of Type.
func (s *Set) PrefetchTypes(ctx context.Context, ids []object.ID) {
	s.prefetchRows(ctx, needOffset, ids)
}

func (s *Set) prefetchRows(ctx context.Context, next prefetchHint, ids []object.ID) {
	for _, p := range s.packs {
		if p.isCold() {
			p.prefetchRows(ctx, next, ids...)
		}
	}
}

// PrefetchSizes prepares for calls of Size.
func (s *Set) PrefetchSizes(ctx context.Context, ids []object.ID) {
	for p, offsets := range s.offsetsIfCold(ctx, ids) {
		data := p.part(DataPart)
		spans := make([]ranged.Span, len(offsets))
		for i, offset := range offsets {
			spans[i] = ranged.Span{Start: offset, End: min(offset+minReadAhead, data.Size())}
		}
		data.Prefetch(ctx, spans...)
	}
}

// Prefetch prepares for calls of Read.
func (s *Set) Prefetch(ctx context.Context, ids []object.ID) {
	for p, offsets := range s.offsetsIfCold(ctx, ids) {
		p.prefetchChains(ctx, offsets)
	}
}

// offsetsIfCold returns the offsets of the objects' entries, by pack.
func (s *Set) offsetsIfCold(ctx context.Context, ids []object.ID) map[*member][]int64 {
	if len(ids) < 2 || !s.IsCold() {
		return nil
	}
	s.prefetchRows(ctx, needOffset, ids)
	offsets := map[*member][]int64{}
	for _, id := range ids {
		p, offset, _, err := s.locate(ctx, id)
		if err != nil {
			return nil
		}
		if p != nil {
			offsets[p] = append(offsets[p], offset)
		}
	}
	return offsets
}
