package pack

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

const (
	// maxHeaderSize is enough bytes for any entry's header.
	maxHeaderSize = 48
	// coldCheckInterval is how many numbers a warm sender passes before it checks again whether it is cold.
	coldCheckInterval = 16
	// A sender that is cold prefetches up to windowEntries entries, or windowSize bytes, at a time.
	windowEntries = 1 << 14
	windowSize    = ranged.MaxPrefetch / 2
)

// sourceEntry is the stored entry of an object that is being sent.
type sourceEntry struct {
	number  Number
	pack    *member
	typ     object.Type
	isDelta bool
	// base is the base of a delta. It may be NoNumber if that is neither sent nor known to the client.
	base Number
	// size is that of the entry's data once inflated.
	size                    int64
	offset, dataOffset, end int64
}

// readSource reads where an object's entry is, and what its header says.
func (s *sender) readSource(ctx context.Context, n Number) (entry sourceEntry, err error) {
	p, position := s.packOf(n)
	listed, end, err := p.entryWithEnd(ctx, position)
	if err != nil {
		return entry, err
	}
	entry = sourceEntry{number: n, pack: p, typ: listed.typ, base: NoNumber, offset: listed.offset, end: end}
	if entry.end-entry.offset < minEntrySize {
		return entry, p.Damaged(OrderPart, errBadOrder)
	}
	start, err := p.bytesAt(ctx, DataPart, entry.offset, int(min(entry.end-entry.offset, maxHeaderSize)))
	if err != nil {
		return entry, err
	}
	s.header.Reset(start)
	header, err := readEntryHeader(&s.header, s.format, entry.offset)
	if err != nil {
		return entry, p.blame(DataPart, err)
	}
	entry.size = header.size
	entry.dataOffset = entry.offset + int64(len(start)-s.header.Len())
	if header.kind.isDelta() {
		entry.isDelta = true
		entry.base, err = s.numberOfBase(ctx, p, position, header)
	}
	return entry, err
}

// copyStored copies the bytes of a pack from offset to end.
func (s *sender) copyStored(ctx context.Context, p *member, offset, end int64) error {
	data := p.part(DataPart)
	prefetched := offset + windowSize // The window that the entry is in reaches at least this far.
	for offset < end {
		if offset+windowSize/2 >= prefetched && prefetched < end {
			data.Prefetch(ctx, ranged.Span{Start: prefetched, End: min(prefetched+windowSize/2, end)})
			prefetched += windowSize / 2
		}
		chunk, err := data.From(ctx, offset)
		if err != nil {
			return p.blame(DataPart, err)
		}
		chunk = chunk[:min(int64(len(chunk)), end-offset)]
		if err := s.write(chunk); err != nil {
			return err
		}
		offset += int64(len(chunk))
	}
	return nil
}

// prefetchFrom loads what the next planned entries of one pack need, if that pack is cold. It ignores
// errors, which sending will meet again.
func (s *sender) prefetchFrom(ctx context.Context, first Number) {
	p, _ := s.packOf(first)
	if !p.isCold() {
		s.prefetched = min(first+coldCheckInterval, p.first+Number(p.count))
		return
	}
	window := s.plan.Objects.inPack(p, windowEntries, first)
	prefetchOrder(ctx, p, window)
	window = prefetchEntries(ctx, p, window)
	s.prefetched = window[len(window)-1] + 1
	s.prefetchBases(ctx, p, window)
}

// prefetchEntries loads the entries of as many objects as fit in a window, and returns those objects.
func prefetchEntries(ctx context.Context, p *member, objects []Number) []Number {
	var spans []ranged.Span
	var size int64
	for i, n := range objects {
		entry, end, err := p.entryWithEnd(ctx, int(n-p.first))
		if err != nil {
			break
		}
		// A short gap is loaded with the entry, since the two are likely to share a block.
		if len(spans) > 0 {
			size += min(entry.offset-spans[len(spans)-1].End, maxReadAhead)
		}
		spans = appendSpan(spans, entry.offset, min(end, entry.offset+windowSize))
		size += end - entry.offset
		if size >= windowSize {
			objects = objects[:i+1]
			break
		}
	}
	p.part(DataPart).Prefetch(ctx, spans...)
	return objects
}

// prefetchBases loads the delta chains of those objects that cannot be copied, and the ids of the bases
// that the client has.
func (s *sender) prefetchBases(ctx context.Context, p *member, objects []Number) {
	var chains []int64
	var ids []ranged.Span
	addKnown := func(n Number, withChain bool) {
		holder, entry, err := s.entryOf(ctx, n)
		if err != nil || holder != p {
			return
		}
		ids = append(ids, ranged.Span{Start: p.idFieldAt(entry.row), End: p.idFieldAt(entry.row + 1)})
		if withChain {
			chains = append(chains, entry.offset)
		}
	}
	for _, n := range objects {
		entry, err := s.readSource(ctx, n)
		switch {
		case err != nil:
			return
		case !entry.isDelta || s.plan.Objects.Has(entry.base):
		case s.plan.Known.Has(entry.base):
			addKnown(entry.base, false)
		default:
			chains = append(chains, entry.offset)
			for _, version := range s.nearestVersions(n) {
				if version != NoNumber {
					addKnown(version, true)
				}
			}
		}
	}
	p.part(IndexPart).Prefetch(ctx, ids...)
	p.prefetchChains(ctx, chains)
}

// appendSpan adds a span that begins no earlier than the last, and joins the two if they touch.
func appendSpan(spans []ranged.Span, start, end int64) []ranged.Span {
	if last := len(spans) - 1; last >= 0 && start <= spans[last].End {
		spans[last].End = end
		return spans
	}
	return append(spans, ranged.Span{Start: start, End: end})
}
