package pack

import (
	"encoding/binary"
	"math/bits"
)

const (
	// matchSize is the length of the pieces of a base that encodeDelta indexes, and so about the shortest
	// match that it finds.
	matchSize = 16
	maxInsert = 0x7f
	// maxCopy is the most that one instruction copies in a pack of version 2.
	maxCopy = 1 << 16
)

// encodeDelta returns a delta that turns base into target, or false if that would take more than limit
// bytes. The base must be smaller than 4 GiB.
func encodeDelta(base, target []byte, limit int) ([]byte, bool) {
	pieces := indexPieces(base)
	out := binary.AppendUvarint(nil, uint64(len(base)))
	out = binary.AppendUvarint(out, uint64(len(target)))
	encoded := 0 // How much of target the instructions so far produce.
	for at := 0; at+matchSize <= len(target) && len(out)+at-encoded <= limit; {
		from := int(pieces.starts[pieces.slot(target[at:])])
		size := commonPrefix(base[from:], target[at:])
		if size < matchSize {
			at++
			continue
		}
		for ; at > encoded && from > 0 && base[from-1] == target[at-1]; size++ {
			from--
			at--
		}
		out = appendInsert(out, target[encoded:at])
		out = appendCopy(out, from, size)
		at += size
		encoded = at
	}
	if len(out)+len(target)-encoded > limit {
		return nil, false
	}
	out = appendInsert(out, target[encoded:])
	return out, len(out) >= minDeltaSize
}

// pieceIndex is a hash table of the pieces of a base. A slot holds the offset of the first piece with
// that hash, or zero, so a caller must compare the bytes.
type pieceIndex struct {
	starts []uint32
	shift  int
}

func indexPieces(base []byte) pieceIndex {
	slotBits := bits.Len(uint(len(base)/matchSize)) + 1
	index := pieceIndex{starts: make([]uint32, 1<<slotBits), shift: 64 - slotBits}
	for start := len(base)/matchSize*matchSize - matchSize; start >= 0; start -= matchSize {
		index.starts[index.slot(base[start:])] = uint32(start)
	}
	return index
}

func (x pieceIndex) slot(piece []byte) uint64 {
	const multiplier = 0x9e3779b97f4a7c15 // 2^64 divided by the golden ratio, which spreads keys well.
	low := binary.LittleEndian.Uint64(piece)
	high := binary.LittleEndian.Uint64(piece[8:])
	return (bits.RotateLeft64(low*multiplier, 32) ^ high) * multiplier >> x.shift
}

// commonPrefix returns how many bytes a and b begin with alike.
func commonPrefix(a, b []byte) (size int) {
	limit := min(len(a), len(b))
	for ; size+8 <= limit; size += 8 {
		if differing := binary.LittleEndian.Uint64(a[size:]) ^ binary.LittleEndian.Uint64(b[size:]); differing != 0 {
			return size + bits.TrailingZeros64(differing)/8
		}
	}
	for size < limit && a[size] == b[size] {
		size++
	}
	return size
}

func appendInsert(out, data []byte) []byte {
	for len(data) > 0 {
		size := min(len(data), maxInsert)
		out = append(out, byte(size))
		out = append(out, data[:size]...)
		data = data[size:]
	}
	return out
}

func appendCopy(out []byte, offset, size int) []byte {
	for end := offset + size; offset < end; offset += maxCopy {
		operands := uint64(offset) | uint64(min(end-offset, maxCopy))<<32
		opcode := len(out)
		out = append(out, 0x80)
		for i := range 7 {
			if operand := byte(operands >> (8 * i)); operand != 0 {
				out[opcode] |= 1 << i
				out = append(out, operand)
			}
		}
	}
	return out
}
