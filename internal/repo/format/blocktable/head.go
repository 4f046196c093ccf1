package blocktable

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

var (
	errMalformed = fmt.Errorf("%w: the block table's head does not fit its size", codec.ErrMalformed)
	errMismatch  = errors.New("a part of the block table does not match its digest")
)

// Head is the verified first part of a table.
type Head struct {
	data      []byte
	tableSize int64
	// These are the lists within data.
	values, pages []byte
}

// MaxHeadSize returns a number of bytes that is sure to include the head of a table of that size.
func MaxHeadSize(tableSize int64) int64 {
	return min(tableSize, int64(valuesOffset)+maxValues*valueSize+divideUp(tableSize, pageSize)*sha256.Size)
}

// ParseHead verifies the head at the start of prefix. The result refers to prefix.
func ParseHead(prefix []byte, table manifest.BlockTable) (Head, error) {
	rest, err := codec.CutHeader("block table", prefix, magic, version)
	if err != nil {
		return Head{}, err
	}
	if len(rest) == 0 || len(rest) < 1+int(rest[0])*valueSize {
		return Head{}, errMalformed
	}
	h := Head{tableSize: table.Table.Size, values: rest[1 : 1+int(rest[0])*valueSize]}
	var blocks int64
	for i := range len(h.values) / valueSize {
		_, size := h.value(i)
		if size < 0 {
			return Head{}, errMalformed
		}
		blocks += Blocks(size)
	}
	pagesOffset := int64(valuesOffset + len(h.values))
	headSize := pagesOffset + divideUp(blocks, digestsPerPage)*sha256.Size
	if headSize > int64(len(prefix)) || headSize+blocks*sha256.Size != h.tableSize {
		return Head{}, errMalformed
	}
	h.data = prefix[:headSize]
	h.pages = h.data[pagesOffset:]
	if sha256.Sum256(h.data) != table.Head {
		return Head{}, errMismatch
	}
	return h, nil
}

func (h Head) value(i int) (digest manifest.Digest, size int64) {
	entry := h.values[i*valueSize:]
	return manifest.Digest(entry), int64(binary.BigEndian.Uint64(entry[sha256.Size:]))
}

// Bytes returns the head's stored form.
func (h Head) Bytes() []byte { return h.data }

// Pages returns the number of pages.
func (h Head) Pages() int { return len(h.pages) / sha256.Size }

// PageRange returns where a page lies in the table.
func (h Head) PageRange(page int) (offset, size int64) {
	offset = int64(len(h.data)) + int64(page)*pageSize
	return offset, min(pageSize, h.tableSize-offset)
}

// CheckPage fails unless data is that page of the table.
func (h Head) CheckPage(page int, data []byte) error {
	_, size := h.PageRange(page)
	if int64(len(data)) != size || sha256.Sum256(data) != manifest.Digest(h.pages[page*sha256.Size:]) {
		return errMismatch
	}
	return nil
}

// Place says where in a table the digest of a block is.
type Place struct {
	Page int
	slot int
}

// Find returns the place of a block's digest, or false if the table does not cover that block.
func (h Head) Find(value manifest.Blob, block int64) (Place, bool) {
	position := block
	for i := range len(h.values) / valueSize {
		digest, size := h.value(i)
		if digest == value.Digest && size == value.Size {
			return Place{int(position / digestsPerPage), int(position % digestsPerPage)}, block >= 0 && block < Blocks(size)
		}
		position += Blocks(size)
	}
	return Place{}, false
}

// DigestIn returns the digest at the place, given the page that has passed CheckPage.
func (p Place) DigestIn(page []byte) manifest.Digest {
	return manifest.Digest(page[p.slot*sha256.Size:])
}
