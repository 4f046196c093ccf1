package pack

import (
	"context"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Extract writes a pack of some objects for git to read from, and returns git's index of it. It fails with
// ErrDeclined if the pack takes more than limit bytes. withMemory is as in SendOptions.
//
// The index has no checksums of entries. Git reads those only to verify a pack or to copy from it.
func (s *Set) Extract(ctx context.Context, w io.Writer, objects *Numbers, limit int64, withMemory func(context.Context, func() error) error) (gitIndex []byte, _ error) {
	out := &extractWriter{w: w, left: limit, tail: make([]byte, s.format.Size())}
	rows := make([]indexRow, 0, objects.Len())
	wrote := func(n Number, offset int64) error {
		id, err := s.IDOf(ctx, n)
		rows = append(rows, indexRow{id: id, offset: offset, typ: object.Blob}) // Git's index has no types.
		return err
	}
	options := SendOptions{OffsetDeltas: true, WriteSize: maxReadAhead, WithMemory: withMemory, wrote: wrote}
	err := s.Send(ctx, out, &Plan{Objects: *objects}, options)
	if out.left < 0 {
		return nil, fmt.Errorf("%w: the objects take more than %s", ErrDeclined, formatSize(limit))
	}
	if err != nil {
		return nil, err
	}
	index, err := buildIndex(s.format, rows, out.tail)
	if err != nil {
		return nil, err
	}
	return index.GitBytes(), nil
}

// extractWriter limits the size of a pack, and keeps its last bytes, which end up being its checksum.
type extractWriter struct {
	w    io.Writer
	left int64
	tail []byte
}

func (e *extractWriter) Write(p []byte) (int, error) {
	e.left -= int64(len(p))
	if e.left < 0 {
		return 0, io.ErrShortWrite
	}
	size := len(e.tail)
	e.tail = append(e.tail, p[max(len(p)-size, 0):]...)
	e.tail = e.tail[len(e.tail)-size:]
	return e.w.Write(p)
}
