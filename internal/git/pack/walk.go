package pack

import (
	"cmp"
	"iter"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Walker reads many commits, trees and tags of a pack that was just indexed, in any order.
// Unlike Pack.ReadWith, it does not hash them again, which would take most of the time.
// It serves one goroutine, which closes it.
type Walker struct{ reader *reader }

// NewWalker returns a Walker for the pack.
func (p Pack) NewWalker() *Walker {
	r := newReader(p)
	r.bases = NewBaseCache()
	return &Walker{r}
}

// Read returns the object in a row of the index.
func (w *Walker) Read(row int) (object.Object, error) {
	index := w.reader.Index
	t := index.typeAt(row)
	data, err := w.reader.content(index.offsetAt(row), func(size int64) error { return checkFixedSize(kind(t), size) })
	return object.Object{ID: object.ID(index.idAt(row)), Type: t, Data: data}, err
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
