// Package ranged reads parts of a large value without holding all of it.
//
// A Source hands out the value's blocks, wherever they are kept. A Reader makes small reads of a
// Source cheap, by remembering the blocks that it used last.
package ranged

import "context"

// Source is a value that never changes. It is for one goroutine.
type Source interface {
	Size() int64

	// Block returns a part of the value that holds the byte at offset, which must be below Size. The
	// bytes are verified, stay valid for ever, and must not be changed.
	Block(ctx context.Context, offset int64) (Block, error)

	// Prefetch begins to load the spans, and does not wait for them. It is only a hint: it reports no
	// error, and may ignore whatever exceeds MaxPrefetch. The spans may overlap, and come in any order.
	Prefetch(ctx context.Context, spans ...Span)

	// Missed reports whether any Block or Prefetch of this Source has needed the store. Until then a
	// caller need not spend time on finding out what to prefetch.
	Missed() bool
}

// MaxPrefetch is how far a caller should prefetch ahead of its reads, in bytes.
const MaxPrefetch = 32 << 20

// Block is a part of a value, which begins at the offset Start.
type Block struct {
	Start int64
	Data  []byte
}

// Span is the bytes from the offset Start up to but not including End.
type Span struct{ Start, End int64 }

// Bytes is a Source in memory.
type Bytes []byte

// Size returns the number of bytes.
func (b Bytes) Size() int64 { return int64(len(b)) }

// Block returns the whole value.
func (b Bytes) Block(context.Context, int64) (Block, error) { return Block{Data: b}, nil }

// Prefetch has nothing to do.
func (Bytes) Prefetch(context.Context, ...Span) {}

// Missed is always false.
func (Bytes) Missed() bool { return false }
