package pack

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// WriteContent writes the data of an object, which must exist. An object that is stored whole is streamed,
// whatever its size. A delta is built in memory: inside withMemory if it is large, and not at all if
// it, or an object that it is built from, has more than limit bytes. The error is then ErrDeclined.
func (s *Set) WriteContent(ctx context.Context, id object.ID, w io.Writer, limit int64, withMemory func(context.Context, func() error) error) error {
	p, offset, _, err := s.locate(ctx, id)
	if p == nil {
		return cmp.Or(err, MissingObject(id))
	}
	if streamed, err := p.streamIfWhole(ctx, offset, w); streamed || err != nil {
		return err
	}
	build := func(limit int64) error {
		data, err := p.content(ctx, offset, limit)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	}
	if err := build(min(limit, maxSmallObject)); !errors.Is(err, ErrDeclined) {
		return err
	}
	return withMemory(ctx, func() error { return build(limit) })
}

// streamIfWhole writes the object whose entry is at offset, unless that is a delta.
func (s *member) streamIfWhole(ctx context.Context, offset int64, w io.Writer) (streamed bool, _ error) {
	d := s.newDecoder(ctx)
	defer d.release()
	header, err := d.readHeaderAt(offset)
	if err != nil || header.kind.isDelta() {
		return false, s.blame(DataPart, err)
	}
	if err := d.z.begin(d.in.seek(header.dataOffset)); err != nil {
		return false, s.blame(DataPart, err)
	}
	for left := header.size; left > 0; {
		chunk := d.z.scratch[:min(left, int64(len(d.z.scratch)))]
		if err := d.z.fill(chunk); err != nil {
			return true, s.blame(DataPart, err)
		}
		if _, err := w.Write(chunk); err != nil {
			return true, err
		}
		left -= int64(len(chunk))
	}
	return true, s.blame(DataPart, d.z.finish(0))
}
