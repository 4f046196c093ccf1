// Package blocktable defines the table of digests that lets a part of a stored value be verified
// without the rest. It does no I/O.
//
// A table covers a few values, and has the SHA-256 of each of their blocks. It can itself be read in
// parts: a manifest has the digest of its head, and the head has the digests of its pages. The
// numbers are big endian:
//
//	head
//	  "RKBT"   version:1
//	  count    1          how many values the table covers
//	  values   count x 40 the value's digest:32, and its size:8
//	  pages    p x 32     the digest of each page
//	pages
//	  blocks   n x 32     the digest of each block of the first value, then of the second, and so on
//
// A page holds 2,048 digests. The last page, and the last block of a value, may be short.
package blocktable

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// BlockSize is the number of bytes that one digest covers.
const BlockSize = 64 << 10

const (
	magic   = "RKBT"
	version = 1

	// valuesOffset is where the list of values begins.
	valuesOffset = len(magic) + 2
	valueSize    = sha256.Size + 8
	maxValues    = 255

	digestsPerPage = 2048
	pageSize       = digestsPerPage * sha256.Size
)

// Value is what a table records about one value.
type Value struct {
	Digest manifest.Digest
	Size   int64
	Blocks []manifest.Digest
}

// Blocks returns the number of blocks in a value of the given size.
func Blocks(size int64) int64 { return divideUp(size, BlockSize) }

func divideUp(n, unit int64) int64 { return n/unit + min(n%unit, 1) }

// Encode returns the stored form of a table that covers at most 255 values, and the digest of its
// head.
func Encode(values ...Value) (table []byte, headDigest manifest.Digest) {
	head := append(codec.Header(magic, version), byte(len(values)))
	var pages []byte
	for _, value := range values {
		head = append(head, value.Digest[:]...)
		head = binary.BigEndian.AppendUint64(head, uint64(value.Size))
		for _, digest := range value.Blocks {
			pages = append(pages, digest[:]...)
		}
	}
	for page := range slices.Chunk(pages, pageSize) {
		digest := sha256.Sum256(page)
		head = append(head, digest[:]...)
	}
	return slices.Concat(head, pages), sha256.Sum256(head)
}
