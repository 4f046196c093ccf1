package pack

import (
	"cmp"
	"iter"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Walker reads many commits, trees and tags of a pack that was just indexed or verified, in any
// order. Unlike Pack.Read, it does not hash them again, which would take most of the time.
// It serves one goroutine, which closes it.
type Walker struct {
	reader *reader
	// linker is nil until a tree's links are read.
	linker *linker
}

// NewWalker returns a Walker for the pack.
func (p Pack) NewWalker() *Walker {
	r := newReader(p)
	r.bases = newBaseCache()
	return &Walker{reader: r}
}

// Read returns the object in a row of the index.
func (w *Walker) Read(row int) (object.Object, error) {
	index := w.reader.Index
	t := index.typeAt(row)
	data, err := w.reader.content(index.offsetAt(row), func(size int64) error { return checkFixedSize(kind(t), size) })
	return object.Object{ID: object.ID(index.idAt(row)), Type: t, Data: data}, err
}

// DistinctLinks calls visit for the links of the object in a row. It leaves out most of those
// that it has visited for another tree.
func (w *Walker) DistinctLinks(row int, visit func(object.Link)) error {
	o, err := w.Read(row)
	if err != nil {
		return err
	}
	yield := func(_ object.ID, link object.Link) error {
		visit(link)
		return nil
	}
	if o.Type != object.Tree {
		return (&linker{format: w.reader.Index.format, yield: yield}).visit(o)
	}
	if w.linker == nil {
		w.linker = newLinker(w.reader.Index, yield, true)
	}
	w.linker.yield = yield
	return w.linker.visit(o)
}

// Close frees the Walker's buffers.
func (w *Walker) Close() { w.reader.release() }

// RowsBefore returns the rows of the objects of one type that begin before an offset,
// in the order of the pack.
func (x *Index) RowsBefore(offset int64, t object.Type) []int {
	var rows []int
	for row := range x.Len() {
		if x.typeAt(row) == t && x.offsetAt(row) < offset {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b int) int { return cmp.Compare(x.offsetAt(a), x.offsetAt(b)) })
	return rows
}

// From yields the objects that begin at an offset or after it.
func (x *Index) From(offset int64) iter.Seq[object.ID] {
	return func(yield func(object.ID) bool) {
		for row := range x.Len() {
			if x.offsetAt(row) >= offset && !yield(object.ID(x.idAt(row))) {
				return
			}
		}
	}
}
