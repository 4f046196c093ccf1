package pack

import (
	"io"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Pack is a stored pack, which holds the bases of all its deltas. It is safe for concurrent use.
type Pack struct {
	Data  io.ReaderAt
	Size  int64
	Index *Index
}

// Read returns an object, verified against its id, or false if the pack lacks
// it. It fails with ErrDeclined if the object, or one that it is built from, has
// more than limit bytes.
func (p Pack) Read(id object.ID, limit int64) (object.Object, bool, error) {
	row, ok := p.Index.Row(id)
	if !ok {
		return object.Object{}, false, nil
	}
	r := newReader(p)
	defer r.release()
	o, err := r.readVerified(row, declineAbove(limit))
	return o, err == nil, err
}

// Packs are a few packs that no manifest lists yet.
type Packs []Pack

// Type reports whether any of the packs holds an object, and its type.
func (packs Packs) Type(id object.ID) (object.Type, bool) {
	for _, p := range packs {
		if t, ok := p.Index.Type(id); ok {
			return t, true
		}
	}
	return 0, false
}

// Read is Pack.Read for the first pack that holds the object.
func (packs Packs) Read(id object.ID, limit int64) (object.Object, bool, error) {
	for _, p := range packs {
		if o, ok, err := p.Read(id, limit); ok || err != nil {
			return o, ok, err
		}
	}
	return object.Object{}, false, nil
}

// reader reads a Pack for one goroutine.
type reader struct {
	Pack
	decoder
}

func newReader(p Pack) *reader {
	offsetOf := func(id object.ID) (int64, bool, error) {
		row, ok := p.Index.Row(id)
		if !ok {
			return 0, false, nil
		}
		return p.Index.offsetAt(row), true, nil
	}
	return &reader{p, newDecoder(p.Index.format, p.Data.ReadAt, p.Size, p.Index.Len(), offsetOf)}
}

// readVerified reads the object in a row of the index, and verifies it against its id.
func (r *reader) readVerified(row int, checkSize sizeCheck) (object.Object, error) {
	data, err := r.content(r.Index.offsetAt(row), checkSize)
	if err != nil {
		return object.Object{}, err
	}
	want := r.Index.IDAt(row)
	if o, err := r.Index.format.New(r.Index.TypeAt(row), data); err == nil && o.ID == want {
		return o, nil
	}
	return object.Object{}, errDamaged(want)
}
