package pack

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1"
	"io"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Plan says which objects of a Set a client is sent, and what it may be assumed to have.
type Plan struct {
	Objects Numbers
	// The client has every object that is in Known and not in Objects. The two sets may overlap. A delta
	// may have such an object as its base, which makes the pack thin.
	Known Numbers
	// Similar lists pairs of objects that are likely to be alike. It is only a hint.
	Similar []Pair
}

// Pair is two versions of a file or directory.
type Pair struct{ Old, New Number }

// SendOptions are what a client and the server allow.
type SendOptions struct {
	// OffsetDeltas says that the client reads deltas that name their base by its offset.
	OffsetDeltas bool
	// WriteSize is the size of each write but the last.
	WriteSize int
	// AfterBuilding, unless it is nil, is told the size of each object that had to be built in memory. The
	// stored size of a delta does not show that cost. An error stops the sending.
	AfterBuilding func(size int) error
	// WithMemory calls work when the server can spare the memory for one large object.
	WithMemory func(ctx context.Context, work func() error) error

	// wrote, unless it is nil, is told the offset of each entry.
	wrote func(n Number, offset int64) error
}

// Send writes a pack of the planned objects. After an error, w may hold part of a pack.
//
// It copies stored entries without inflating them. A delta stays one if its base is sent too, or if the
// client has the base. Any other entry is encoded again: as a delta against a similar object if one is at
// hand, or else whole. Send never searches for bases.
func (s *Set) Send(ctx context.Context, w io.Writer, plan *Plan, options SendOptions) error {
	sum := s.format.NewHash()
	if s.format == object.SHA1 {
		// The checksum only guards the transfer. Detecting collisions, which is several times slower, is for objects.
		sum = sha1.New()
	}
	plan.Objects.countRanks()
	sender := &sender{
		Set:     s,
		plan:    plan,
		options: options,
		out:     bufio.NewWriterSize(io.MultiWriter(w, sum), options.WriteSize),
		written: make([]writtenEntry, plan.Objects.Len()),
	}
	if err := sender.write(appendHeader(nil, plan.Objects.Len())); err != nil {
		return err
	}
	for n := range plan.Objects.From(0) {
		if err := sender.sendWithBases(ctx, n); err != nil {
			return err
		}
	}
	if err := sender.out.Flush(); err != nil {
		return wrapWriteError(err)
	}
	_, err := w.Write(sum.Sum(nil))
	return wrapWriteError(err)
}

// sender is the state of one call of Send.
type sender struct {
	*Set
	plan    *Plan
	options SendOptions
	out     *bufio.Writer
	offset  int64
	// written has an element for each planned object, in order of number.
	written []writtenEntry
	// similar has each planned object's older and newer version, in the same order. It is nil until an
	// entry cannot be copied.
	similar []Pair
	// bases is nil until it is needed.
	bases *baseTable
	// prefetched is the number below which the entries have been prefetched.
	prefetched Number

	waiting []sourceEntry
	header  bytes.Reader
	scratch []byte
}

// writtenEntry holds the offset of an entry in the pack that is being sent, and in its lowest byte the
// depth of the entry's delta chain. It is zero until the entry is written.
type writtenEntry uint64

func (e writtenEntry) offset() int64 { return int64(e >> 8) }
func (e writtenEntry) depth() int    { return int(uint8(e)) }

// writtenAs returns zero for an object that is not planned, or not yet written.
func (s *sender) writtenAs(n Number) writtenEntry {
	if !s.plan.Objects.Has(n) {
		return 0
	}
	return s.written[s.plan.Objects.rank(n)]
}

// mayBeBase reports whether the next entry may be a delta against an object.
func (s *sender) mayBeBase(n Number) bool {
	if !s.plan.Objects.Has(n) {
		return s.plan.Known.Has(n)
	}
	written := s.writtenAs(n)
	return written != 0 && written.depth() < maxDepth
}

// sendWithBases writes an object's entry, unless that was done. If the entry is a delta whose base is
// planned and not yet written, as in a completed thin pack, it writes the base first.
//
// The chain of bases ends, because it can only stay in a pack, which has no cycle, or move to an older one.
func (s *sender) sendWithBases(ctx context.Context, n Number) error {
	if n >= s.prefetched {
		s.prefetchFrom(ctx, n)
	}
	s.waiting = s.waiting[:0]
	for s.plan.Objects.Has(n) && s.writtenAs(n) == 0 {
		entry, err := s.readSource(ctx, n)
		if err != nil {
			return err
		}
		if len(s.waiting) == len(s.written) {
			return entry.pack.Damaged(DataPart, errCycle)
		}
		s.waiting = append(s.waiting, entry)
		n = entry.base
	}
	for i := len(s.waiting) - 1; i >= 0; i-- {
		entry := &s.waiting[i]
		start := s.offset
		base, err := s.sendEntry(ctx, entry)
		if err == nil && s.options.wrote != nil {
			err = s.options.wrote(entry.number, start)
		}
		if err != nil {
			return err
		}
		depth := 0
		if base != NoNumber {
			depth = s.writtenAs(base).depth() + 1
		}
		s.written[s.plan.Objects.rank(entry.number)] = writtenEntry(start<<8 | int64(depth))
	}
	return nil
}

// sendEntry writes one entry, and returns the base that it has in the new pack, if any.
func (s *sender) sendEntry(ctx context.Context, entry *sourceEntry) (base Number, err error) {
	if entry.isDelta && s.mayBeBase(entry.base) {
		if err := s.writeDeltaHeader(ctx, entry.size, entry.base); err != nil {
			return NoNumber, err
		}
		return entry.base, s.copyStored(ctx, entry.pack, entry.dataOffset, entry.end)
	}
	if entry.isDelta || !entry.pack.DeltaSearchDone() {
		if base, err := s.sendNewDelta(ctx, entry); err != nil || base != NoNumber {
			return base, err
		}
	}
	if entry.isDelta {
		return NoNumber, s.sendWhole(ctx, entry)
	}
	return NoNumber, s.copyStored(ctx, entry.pack, entry.offset, entry.end)
}

// writeDeltaHeader begins an entry that holds a delta of size bytes.
func (s *sender) writeDeltaHeader(ctx context.Context, size int64, base Number) error {
	if written := s.writtenAs(base); written != 0 && s.options.OffsetDeltas {
		s.scratch = appendKindAndSize(s.scratch[:0], ofsDelta, size)
		s.scratch = appendDistance(s.scratch, s.offset-written.offset())
		return s.write(s.scratch)
	}
	id, err := s.IDOf(ctx, base)
	if err != nil {
		return err
	}
	s.scratch = appendKindAndSize(s.scratch[:0], refDelta, size)
	s.scratch = append(s.scratch, id...)
	return s.write(s.scratch)
}

// Write adds bytes to the pack. It lets none bypass the buffer, so that all writes have the same size.
func (s *sender) Write(p []byte) (int, error) {
	s.offset += int64(len(p))
	for rest := p; len(rest) > 0; {
		n, err := s.out.Write(rest[:min(len(rest), s.options.WriteSize)])
		if err != nil {
			return 0, wrapWriteError(err)
		}
		rest = rest[n:]
	}
	return len(p), nil
}

func (s *sender) write(p []byte) error {
	_, err := s.Write(p)
	return err
}
