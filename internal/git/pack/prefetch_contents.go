package pack

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
)

// PrefetchContents prepares for calls of Content. Like the other prefetches, it is only a hint.
func (s *Set) PrefetchContents(ctx context.Context, objects []Number) {
	if len(objects) < 2 || !s.IsCold() {
		return
	}
	spans := map[*member][]ranged.Span{}
	for _, n := range objects {
		p, position := s.packOf(n)
		spans[p] = append(spans[p], ranged.Span{Start: orderEntryOffset(position), End: orderEntryOffset(position + 1)})
	}
	for p, list := range spans {
		p.part(OrderPart).Prefetch(ctx, list...)
	}
	offsets := map[*member][]int64{}
	for _, n := range objects {
		p, entry, err := s.entryOf(ctx, n)
		if err != nil {
			return
		}
		offsets[p] = append(offsets[p], entry.offset)
	}
	for p, list := range offsets {
		p.prefetchChains(ctx, list)
	}
}
