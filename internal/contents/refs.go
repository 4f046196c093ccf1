package contents

import (
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/reftable"
)

// ListRefs returns the refs that begin with prefix and sort after a name, and
// whether there are more than limit.
func (r *Reader) ListRefs(prefix, after string, limit int) (refs []reftable.Ref, more bool) {
	for ref := range r.refs.ScanAfter(prefix, after) {
		if refs = append(refs, ref); len(refs) > limit {
			break
		}
	}
	return cut(refs, limit)
}

// Ref finds a ref by its full or short name, or the default branch by HEAD. Unlike
// in git, a tag cannot hide the branch of the same name.
func (r *Reader) Ref(name string) (reftable.Ref, error) {
	if name == "HEAD" || name == "@" {
		name = r.Head
	}
	for _, full := range refname.Candidates(name) {
		if ref := r.refs.Get(full); ref.ID != object.None {
			return ref, nil
		}
	}
	if name == r.Head {
		return reftable.Ref{}, fmt.Errorf("%w: %s has no commits yet", ErrNoRevision, strings.TrimPrefix(name, refname.Branches))
	}
	return reftable.Ref{}, fmt.Errorf("%w: %.200q", ErrNoRevision, name)
}
