package ranged

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
)

// ErrOutOfRange means that a read reaches outside the value.
var ErrOutOfRange = errors.New("a read reaches past the end of the value")

// A Reader remembers one block for each of slotCount slots. Offsets that differ only in their lowest
// slotShift bits share a slot.
const (
	slotCount = 32
	slotShift = 16
)

// Reader reads a Source for one goroutine.
type Reader struct {
	Source
	last Block
	// slots is nil until a second block is read.
	slots *[slotCount]Block
}

// NewReader returns a Reader of a source.
func NewReader(source Source) *Reader { return &Reader{Source: source} }

// At returns size bytes from offset on, which must not be changed.
func (r *Reader) At(ctx context.Context, offset int64, size int) ([]byte, error) {
	if from := offset - r.last.Start; from >= 0 && from <= int64(len(r.last.Data)-size) {
		return r.last.Data[from : from+int64(size)], nil
	}
	return r.atOtherBlocks(ctx, offset, size)
}

func (r *Reader) atOtherBlocks(ctx context.Context, offset int64, size int) ([]byte, error) {
	if offset < 0 || offset > r.Size()-int64(size) {
		return nil, ErrOutOfRange
	}
	var joined []byte
	for len(joined) < size {
		rest, err := r.From(ctx, offset+int64(len(joined)))
		if err != nil {
			return nil, err
		}
		if joined == nil && len(rest) >= size {
			return rest[:size], nil
		}
		joined = append(joined, rest[:min(len(rest), size-len(joined))]...)
	}
	return joined, nil
}

// From returns the bytes from offset to the end of their block, which must not be changed.
func (r *Reader) From(ctx context.Context, offset int64) ([]byte, error) {
	if !r.last.holds(offset) {
		if err := r.moveTo(ctx, offset); err != nil {
			return nil, err
		}
	}
	return r.last.Data[offset-r.last.Start:], nil
}

func (r *Reader) moveTo(ctx context.Context, offset int64) error {
	if offset < 0 || offset >= r.Size() {
		return ErrOutOfRange
	}
	slot := offset >> slotShift % slotCount
	if r.slots != nil && r.slots[slot].holds(offset) {
		r.last = r.slots[slot]
		return nil
	}
	block, err := r.Block(ctx, offset)
	if err != nil {
		return err
	}
	if r.slots == nil && r.last.Data != nil {
		r.slots = new([slotCount]Block)
	}
	if r.slots != nil {
		r.slots[slot] = block
	}
	r.last = block
	return nil
}

func (b Block) holds(offset int64) bool {
	return offset >= b.Start && offset-b.Start < int64(len(b.Data))
}

// Uint32 returns the big-endian number at offset.
func (r *Reader) Uint32(ctx context.Context, offset int64) (uint32, error) {
	data, err := r.At(ctx, offset, 4)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint32(data), nil
}

// ReaderAt returns the value as an io.ReaderAt, whose reads end with ctx.
func (r *Reader) ReaderAt(ctx context.Context) io.ReaderAt { return readerAt{r, ctx} }

type readerAt struct {
	reader *Reader
	ctx    context.Context
}

func (r readerAt) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		if offset+int64(n) >= r.reader.Size() {
			return n, io.EOF
		}
		rest, err := r.reader.From(r.ctx, offset+int64(n))
		if err != nil {
			return n, err
		}
		n += copy(p[n:], rest)
	}
	return n, nil
}
