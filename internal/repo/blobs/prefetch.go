package blobs

import (
	"context"
	"maps"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/repo/format/blocktable"
)

// maxPrefetchBlocks limits the blocks that one call of Prefetch loads. It allows for spans that cover
// only half of their blocks.
const maxPrefetchBlocks = 2 * ranged.MaxPrefetch / blocktable.BlockSize

// Prefetch begins to load the spans, and does not wait for them. A value that is small, or has no block
// table, is loaded whole.
func (s *Source) Prefetch(ctx context.Context, spans ...ranged.Span) {
	v := &s.value
	if v.isSmall() {
		s.prefetchWhole(ctx)
		return
	}
	missing := s.missingBlocks(spans)
	if len(missing) == 0 || s.join().readableFile() != nil {
		return
	}
	if !v.hasTable(s.open) {
		s.prefetchWhole(ctx)
		return
	}
	// A fill is for neighbours that are either all on the disk, or all in the store only.
	for len(missing) > 0 {
		first, count := missing[0], 1
		onDisk := v.onDisk(first)
		for count < len(missing) && missing[count] == first+int64(count) && v.onDisk(missing[count]) == onDisk {
			count++
		}
		s.missed = s.missed || !onDisk
		s.open.prefetch(ctx, partOf(first), partOf(first+int64(count)), v.loadBlocks)
		missing = missing[count:]
	}
}

// missingBlocks returns, in order, the blocks of the spans that are not in memory.
func (s *Source) missingBlocks(spans []ranged.Span) []int64 {
	missing := map[int64]struct{}{}
	previous := int64(-1)
	for _, span := range spans {
		start := max(span.Start, 0)
		end := min(span.End, start+ranged.MaxPrefetch, s.value.size)
		for block := start / blocktable.BlockSize; start < end && block < blocktable.Blocks(end); block++ {
			if block == previous || len(missing) == maxPrefetchBlocks {
				continue
			}
			previous = block
			if _, ok := s.value.store.memory.Get(s.value.key.WithPart(partOf(block))); !ok {
				missing[block] = struct{}{}
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(missing))
}

// prefetchWhole begins to load a small value into memory, or a large one into a file.
func (s *Source) prefetchWhole(ctx context.Context) {
	v := &s.value
	if !v.isSmall() {
		if s.join().readableFile() == nil {
			s.missed = true
			s.open.prefetch(ctx, wholePart, wholePart+1, v.loadFile)
		}
		return
	}
	if v.size > 0 && !s.findSmall() {
		u := v.acquire()
		defer u.release()
		u.prefetch(ctx, wholePart, wholePart+1, v.loadSmall)
	}
}
