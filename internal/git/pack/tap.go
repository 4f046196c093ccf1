package pack

import (
	"bufio"
	"bytes"
	"hash"
	"io"
	"sync"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// tap passes on to a writer exactly the bytes that a parser consumes.
//
// The parser reads through a bufio.Reader, for which the decompressor has a fast
// path. That reader is only lent a copy of what the source has buffered. The
// bytes leave the source when it asks for more, and so is known to have used them.
type tap struct {
	parsed *bufio.Reader
	source *bufio.Reader
	out    io.Writer
	sum    hash.Hash
	limits Limits
	room   int64  // how many bytes may precede the checksum
	passed int64  // how many have left the source
	lent   []byte // the source's next bytes, of which parsed has a copy
}

var tapBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 64<<10) }}

func newTap(w io.Writer, r *bufio.Reader, f object.Format, lim Limits) *tap {
	t := &tap{source: r, out: w, sum: f.NewHash(), limits: lim, room: lim.PackSize - int64(f.Size())}
	t.parsed = tapBuffers.Get().(*bufio.Reader)
	t.parsed.Reset(t)
	return t
}

func (t *tap) release() {
	t.parsed.Reset(nil)
	tapBuffers.Put(t.parsed)
}

// offset is where in the pack the parser stands.
func (t *tap) offset() int64 {
	return t.passed + int64(len(t.lent)-t.parsed.Buffered())
}

// Read refills parsed.
func (t *tap) Read(p []byte) (int, error) {
	if err := t.pass(len(t.lent)); err != nil {
		return 0, sourceError{err}
	}
	if t.passed >= t.room {
		return 0, sourceError{t.limits.errPackSize()}
	}
	if _, err := t.source.Peek(1); err != nil {
		return 0, fromSource(err)
	}
	n := min(int64(len(p)), int64(t.source.Buffered()), t.room-t.passed)
	t.lent, _ = t.source.Peek(int(n)) // they are buffered
	return copy(p, t.lent), nil
}

// pass moves the first n lent bytes from the source to the writer, and ends the loan.
func (t *tap) pass(n int) error {
	used := t.lent[:n]
	t.lent = nil
	t.sum.Write(used)
	if err := t.write(used); err != nil {
		return err
	}
	_, err := t.source.Discard(n)
	return err
}

func (t *tap) write(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	if _, err := t.out.Write(p); err != nil {
		return writeFailure(err)
	}
	t.passed += int64(len(p))
	return nil
}

// finish verifies and passes on the checksum, which follows where the parser stands.
func (t *tap) finish() error {
	if err := t.pass(len(t.lent) - t.parsed.Buffered()); err != nil {
		return err
	}
	trailer := make([]byte, t.sum.Size())
	if _, err := io.ReadFull(t.source, trailer); err != nil {
		return readFailure(fromSource(err))
	}
	if !bytes.Equal(trailer, t.sum.Sum(nil)) {
		return errChecksum
	}
	return t.write(trailer)
}
