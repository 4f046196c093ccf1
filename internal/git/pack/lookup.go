package pack

import (
	"iter"
	"sort"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// WithPrefix yields the ids that begin with some lower-case hexadecimal digits, in order.
func (x *Index) WithPrefix(digits string) iter.Seq[object.ID] {
	return func(yield func(object.ID) bool) {
		spell := func(i int) string { return object.ID(x.idAt(i)).String() }
		i := sort.Search(x.Len(), func(i int) bool { return spell(i) >= digits })
		for i < x.Len() && strings.HasPrefix(spell(i), digits) && yield(object.ID(x.idAt(i))) {
			i++
		}
	}
}

// SizeOf returns the size that the pack declares for an object, or false if the
// pack lacks it. Its cost does not depend on the size.
func (p Pack) SizeOf(id object.ID) (int64, bool, error) {
	row, ok := p.Index.Row(id)
	if !ok {
		return 0, false, nil
	}
	r := newReader(p)
	defer r.release()
	size, err := r.sizeAt(p.Index.offsetAt(row))
	return size, err == nil, err
}

func (r *reader) sizeAt(offset int64) (int64, error) {
	s, err := r.stepAt(offset)
	if err != nil || !s.kind.isDelta() {
		return s.size, err
	}
	if err := r.z.begin(r.in.seek(s.dataOffset)); err != nil {
		return 0, err
	}
	head := make([]byte, min(s.size, maxDeltaHeader))
	if err := r.z.fill(head); err != nil {
		return 0, err
	}
	d, err := parseDelta(head)
	return d.resultSize, err
}
