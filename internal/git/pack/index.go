package pack

import (
	"encoding/binary"
	"iter"
	"sort"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Index finds a pack's objects and knows their types. It is git's version 2
// index between a header and one more table, and is searched in place. For n objects
// in order of id:
//
//	"RKIX"     version:1  after which git's file begins
//	"\377tOc"  version:4
//	fanout     256 x 4    how many ids start with at most this byte
//	ids        n ids
//	crcs       n x 4      CRC-32 of the entry as the pack holds it
//	offsets    n x 4      with the top bit set, a place in the next table
//	wide       m x 8      the offsets from 2 GiB up
//	the pack's checksum
//	the checksum of all the above, with which git's file ends
//	types      n x 1      the object's type, never that of a delta
//
// An Index never changes, and is safe for concurrent use. Callers must not
// change the slices that it returns.
type Index struct {
	format object.Format
	data   []byte

	fanout, ids, crcs, offsets, wide, packSum, types []byte
}

const (
	indexMagic     = "RKIX"
	indexVersion   = 1
	indexHeader    = indexMagic + string(rune(indexVersion))
	indexSignature = "\xfftOc\x00\x00\x00\x02"
	fanoutSize     = 256 * 4
	wideFlag       = 1 << 31
)

// Len is the number of objects.
func (x *Index) Len() int { return len(x.types) }

// Bytes is the stored form, which ParseIndex reads.
func (x *Index) Bytes() []byte { return x.data }

// Git is the .idx file that git would write for the pack.
func (x *Index) Git() []byte {
	end := len(x.data) - x.Len()
	return x.data[len(indexHeader):end:end]
}

// Type reports whether the pack holds an object, and its type.
func (x *Index) Type(id object.ID) (object.Type, bool) {
	i, ok := x.Row(id)
	if !ok {
		return 0, false
	}
	return x.typeAt(i), true
}

// At returns the id and the type of the object in a row.
func (x *Index) At(row int) (object.ID, object.Type) { return object.ID(x.idAt(row)), x.typeAt(row) }

// All yields every object's id and type, in order of id.
func (x *Index) All() iter.Seq2[object.ID, object.Type] {
	return func(yield func(object.ID, object.Type) bool) {
		for i := range x.Len() {
			if !yield(x.At(i)) {
				return
			}
		}
	}
}

// Row returns an object's place in the order of ids, from 0, or false if the pack lacks it.
func (x *Index) Row(id object.ID) (int, bool) {
	if len(id) != x.format.Size() {
		return 0, false
	}
	first, end := x.bucket(id[0])
	i := first + sort.Search(end-first, func(i int) bool { return string(x.idAt(first+i)) >= string(id) })
	return i, i < end && string(x.idAt(i)) == string(id)
}

// bucket is the rows of the ids that start with b.
func (x *Index) bucket(b byte) (first, end int) {
	if b > 0 {
		first = int(word(x.fanout, int(b)-1))
	}
	return first, int(word(x.fanout, int(b)))
}

func (x *Index) idAt(i int) []byte {
	size := len(x.packSum)
	return x.ids[i*size : (i+1)*size]
}

func (x *Index) typeAt(i int) object.Type { return object.Type(x.types[i]) }

func (x *Index) crcAt(i int) uint32 { return word(x.crcs, i) }

func (x *Index) offsetAt(i int) int64 {
	offset := word(x.offsets, i)
	if offset < wideFlag {
		return int64(offset)
	}
	return int64(binary.BigEndian.Uint64(x.wide[8*int(offset-wideFlag):]))
}

func word(table []byte, i int) uint32 {
	return binary.BigEndian.Uint32(table[4*i:])
}
