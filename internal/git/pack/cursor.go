package pack

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"sync"
)

// readFunc is like io.ReaderAt's ReadAt, but may read fewer bytes without an error.
type readFunc func(p []byte, offset int64) (int, error)

// cursor reads a stored pack from any offset. It keeps its buffer across short skips forward.
type cursor struct {
	buf  *bufio.Reader
	read readFunc
	size int64
	next int64 // the offset of the first byte after those in buf
	// readAhead is how many bytes to read next. It starts small after a jump, since most entries
	// are small, and doubles while reading is sequential.
	readAhead int64
}

const (
	minReadAhead = 1 << 10
	maxReadAhead = 64 << 10
)

var cursors = sync.Pool{New: func() any { return &cursor{buf: bufio.NewReaderSize(nil, maxReadAhead)} }}

func newCursor(read readFunc, size int64) *cursor {
	c := cursors.Get().(*cursor)
	c.read = read
	c.size = size
	c.jump(0)
	return c
}

func (c *cursor) release() {
	c.read = nil
	cursors.Put(c)
}

func (c *cursor) offset() int64 {
	return c.next - int64(c.buf.Buffered())
}

// seek returns a reader that starts at offset. It is valid until the next seek.
func (c *cursor) seek(offset int64) *bufio.Reader {
	if skip := offset - c.offset(); 0 <= skip && offset <= c.next {
		_, _ = c.buf.Discard(int(skip)) // Discarding buffered bytes cannot fail.
	} else {
		c.jump(offset)
	}
	return c.buf
}

func (c *cursor) jump(offset int64) {
	c.next = offset
	c.readAhead = minReadAhead
	c.buf.Reset(c)
}

// chunks yields the bytes from offset to end. Each slice is valid until the next.
func (c *cursor) chunks(offset, end int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for offset < end {
			chunk, err := c.seek(offset).Peek(int(min(end-offset, maxReadAhead)))
			if !yield(chunk, classifyReadError(err)) || err != nil {
				return
			}
			offset += int64(len(chunk))
		}
	}
}

// Read refills buf.
func (c *cursor) Read(p []byte) (int, error) {
	if c.next >= c.size {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), c.readAhead, c.size-c.next)]
	n, err := c.read(p, c.next)
	if n < len(p) && err != nil {
		if errors.Is(err, io.EOF) || errors.As(err, new(sourceError)) {
			return 0, err
		}
		return 0, newSourceError(err) // A failed read does not mean that the pack is invalid.
	}
	c.next += int64(n)
	c.readAhead = min(2*c.readAhead, maxReadAhead)
	return n, nil
}
