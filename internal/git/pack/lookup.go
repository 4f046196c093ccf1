package pack

import "github.com/refkeeper/refkeeper/internal/git/object"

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
