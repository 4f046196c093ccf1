package pack

import (
	"context"
	"encoding/binary"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

var errBadOrder = invalid("its order table is damaged")

// orderEntry is what the order table says about one entry of a pack.
type orderEntry struct {
	typ    object.Type
	offset int64
	row    int
}

func orderEntryOffset(position int) int64 {
	return int64(orderHeaderSize) + int64(position)*orderEntrySize
}

func (s *member) positionFieldAt(row int) int64 { return orderEntryOffset(s.count) + 4*int64(row) }

// orderBytes returns size bytes of the order table, whose header it checks the first time.
func (s *member) orderBytes(ctx context.Context, offset int64, size int) ([]byte, error) {
	if !s.orderChecked {
		header, err := s.bytesAt(ctx, OrderPart, 0, orderHeaderSize)
		if err != nil {
			return nil, err
		}
		if _, err := codec.CutHeader("order table", header, orderMagic, orderVersion); err != nil {
			return nil, s.Damaged(OrderPart, err)
		}
		s.orderChecked = true
	}
	return s.bytesAt(ctx, OrderPart, offset, size)
}

func (s *member) entryAt(ctx context.Context, position int) (orderEntry, error) {
	data, err := s.orderBytes(ctx, orderEntryOffset(position), orderEntrySize)
	if err != nil {
		return orderEntry{}, err
	}
	return s.parseOrderEntry(data)
}

func (s *member) parseOrderEntry(data []byte) (orderEntry, error) {
	typeAndOffset := binary.BigEndian.Uint64(data)
	e := orderEntry{
		typ:    object.Type(typeAndOffset >> orderTypeShift),
		offset: int64(typeAndOffset & (1<<orderTypeShift - 1)),
		row:    int(binary.BigEndian.Uint32(data[8:])),
	}
	if e.row >= s.count || !e.typ.Valid() {
		return orderEntry{}, s.Damaged(OrderPart, errBadOrder)
	}
	return e, nil
}

// entryWithEnd returns the entry at a position, and the offset just past it.
func (s *member) entryWithEnd(ctx context.Context, position int) (_ orderEntry, end int64, _ error) {
	if position == s.count-1 {
		e, err := s.entryAt(ctx, position)
		return e, s.part(DataPart).Size() - int64(s.format.Size()), err
	}
	data, err := s.orderBytes(ctx, orderEntryOffset(position), 2*orderEntrySize)
	if err != nil {
		return orderEntry{}, 0, err
	}
	e, err := s.parseOrderEntry(data)
	if err != nil {
		return orderEntry{}, 0, err
	}
	next, err := s.parseOrderEntry(data[orderEntrySize:])
	return e, next.offset, err
}

func (s *member) positionOfRow(ctx context.Context, row int) (int, error) {
	data, err := s.orderBytes(ctx, s.positionFieldAt(row), 4)
	if err != nil {
		return 0, err
	}
	position := int(binary.BigEndian.Uint32(data))
	if position >= s.count {
		return 0, s.Damaged(OrderPart, errBadOrder)
	}
	return position, nil
}

// positionOfOffset returns the position of the entry that begins at offset, which is likely to be
// near the position near.
func (s *member) positionOfOffset(ctx context.Context, offset int64, near int) (int, error) {
	exact := false
	position, err := searchNear(s.count, near, func(position int) (bool, error) {
		e, err := s.entryAt(ctx, position)
		exact = exact || e.offset == offset
		return e.offset >= offset, err
	})
	if err == nil && !exact {
		err = s.Damaged(DataPart, invalid("no entry begins at offset %d, which a delta names as its base", offset))
	}
	return position, err
}
