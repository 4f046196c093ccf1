package pack

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/codec"
)

// An order table lists a pack's n entries as they lie in the pack, which an index does not tell
// without sorting all of it. An entry's place in that list is its position. Git calls such a table a
// reverse index. The numbers are big endian:
//
//	"RKOR"     version:1
//	entries    n x 12     by position: the object's type:1, the entry's offset:7, the row in the index:4
//	positions  n x 4      by row
const (
	orderMagic      = "RKOR"
	orderVersion    = 1
	orderHeaderSize = len(orderMagic) + 1
	orderEntrySize  = 12
	orderTypeShift  = 56
)

// OrderSize returns the size of the order table of a pack that holds count objects.
func OrderSize(count int) int64 { return int64(orderHeaderSize) + int64(count)*(orderEntrySize+4) }

// OrderTable returns the stored form of the pack's order table.
func (x *Index) OrderTable() []byte {
	rows := make([]uint32, x.Len())
	for row := range rows {
		rows[row] = uint32(row)
	}
	slices.SortFunc(rows, func(a, b uint32) int { return cmp.Compare(x.offsetAt(int(a)), x.offsetAt(int(b))) })

	table := make([]byte, OrderSize(x.Len()))
	copy(table, codec.Header(orderMagic, orderVersion))
	entries := table[orderHeaderSize:]
	positions := entries[x.Len()*orderEntrySize:]
	for position, row := range rows {
		entry := entries[position*orderEntrySize:]
		binary.BigEndian.PutUint64(entry, uint64(x.TypeAt(int(row)))<<orderTypeShift|uint64(x.offsetAt(int(row))))
		binary.BigEndian.PutUint32(entry[8:], row)
		binary.BigEndian.PutUint32(positions[4*int(row):], uint32(position))
	}
	return table
}
