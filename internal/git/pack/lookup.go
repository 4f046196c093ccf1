package pack

import (
	"iter"
	"sort"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// WithPrefix yields, in order, the ids that begin with the given lower-case hexadecimal digits.
func (x *Index) WithPrefix(digits string) iter.Seq[object.ID] {
	return func(yield func(object.ID) bool) {
		hexAt := func(row int) string { return x.IDAt(row).String() }
		row := sort.Search(x.Len(), func(row int) bool { return hexAt(row) >= digits })
		for row < x.Len() && strings.HasPrefix(hexAt(row), digits) && yield(x.IDAt(row)) {
			row++
		}
	}
}

// SizeOf returns the size that the pack declares for an object, or false if the pack lacks the
// object. Its cost does not depend on the size.
func (p Pack) SizeOf(id object.ID) (int64, bool, error) {
	row, ok := p.Index.Row(id)
	if !ok {
		return 0, false, nil
	}
	r := newReader(p)
	defer r.release()
	size, err := r.objectSize(p.Index.offsetAt(row))
	return size, err == nil, err
}
