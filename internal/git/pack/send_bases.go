package pack

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
)

// A sender builds a baseTable only for a plan with at most this many planned and known objects. The first limit
// bounds its memory. The second bounds the work, since a small fetch may have many known objects.
const (
	maxPlannedForBaseTable = 1 << 20
	maxKnownForBaseTable   = 1 << 17
)

// baseTable lists those objects of the first pack that are planned or known, with their offsets, in order. It
// shows whether a delta's base is among them, which would otherwise take a search of the order table.
type baseTable struct {
	numbers []Number
	offsets []int64
	// last is where the last search ended. Deltas come in order, and most are near their bases.
	last int
}

func (t *baseTable) find(offset int64) Number {
	i, _ := searchNear(len(t.offsets), t.last, func(i int) (bool, error) { return t.offsets[i] >= offset, nil })
	if i == len(t.offsets) || t.offsets[i] != offset {
		return NoNumber
	}
	t.last = i
	return t.numbers[t.last]
}

// numberOfBase returns the number of the base of the delta at a position of a pack. It may return NoNumber
// for a base that is neither planned nor known.
func (s *sender) numberOfBase(ctx context.Context, p *member, position int, header entryHeader) (Number, error) {
	isFirst := p.first == 0
	fitsTable := s.plan.Objects.Len() <= maxPlannedForBaseTable && s.plan.Known.Len() <= maxKnownForBaseTable
	if header.kind == ofsDelta && isFirst && fitsTable {
		return s.findInBaseTable(ctx, p, header.baseOffset)
	}
	id := header.baseID
	if header.kind == ofsDelta {
		base, err := p.positionOfOffset(ctx, header.baseOffset, position-1)
		if err != nil {
			return NoNumber, err
		}
		// An object that several packs hold is numbered by its oldest copy. n is that number if this is the
		// oldest pack, or if n is in the plan. Otherwise it must be looked up by id.
		n := p.first + Number(base)
		if isFirst || s.plan.Objects.Has(n) {
			return n, nil
		}
		if id, err = s.IDOf(ctx, n); err != nil {
			return NoNumber, err
		}
	}
	n, err := s.Number(ctx, id)
	if err == nil && n == NoNumber {
		err = p.Damaged(DataPart, errMissingBase(id))
	}
	return n, err
}

func (s *sender) findInBaseTable(ctx context.Context, p *member, offset int64) (_ Number, err error) {
	if s.bases == nil {
		if s.bases, err = s.newBaseTable(ctx, p); err != nil {
			return NoNumber, err
		}
	}
	return s.bases.find(offset), nil
}

func (s *sender) newBaseTable(ctx context.Context, p *member) (*baseTable, error) {
	candidates := s.plan.Objects.union(&s.plan.Known)
	table := &baseTable{numbers: candidates.inPack(p, candidates.Len(), 0)}
	prefetchOrder(ctx, p, table.numbers)
	table.offsets = make([]int64, len(table.numbers))
	for i, n := range table.numbers {
		entry, err := p.entryAt(ctx, int(n))
		if err != nil {
			return nil, err
		}
		table.offsets[i] = entry.offset
	}
	return table, nil
}

// prefetchOrder loads what the order table says about some objects of a pack, if the pack is cold.
func prefetchOrder(ctx context.Context, p *member, objects []Number) {
	if !p.isCold() {
		return
	}
	var spans []ranged.Span
	for _, n := range objects {
		position := int(n - p.first)
		spans = appendSpan(spans, orderEntryOffset(position), orderEntryOffset(position+2))
	}
	p.part(OrderPart).Prefetch(ctx, spans...)
}
