package contents

import (
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

// ListRefs returns up to limit refs that begin with prefix and sort later than the name after, and
// whether there are more.
func (r *Reader) ListRefs(prefix, after string, limit int) (refs []object.Ref, more bool) {
	return r.pageOfRefs(prefix, after, limit, func(string) bool { return true })
}

func (r *Reader) pageOfRefs(prefix, after string, limit int, match func(name string) bool) (refs []object.Ref, more bool) {
	for ref := range r.refs.ScanAfter(prefix, after) {
		if !match(ref.Name) {
			continue
		}
		if len(refs) == limit {
			return refs, true
		}
		refs = append(refs, ref)
	}
	return refs, false
}

// MatchRefs is ListRefs for the refs matching a pattern, as refname.Select reads it.
func (r *Reader) MatchRefs(pattern, after string, limit int) (refs []object.Ref, more bool, err error) {
	selection, err := refname.Select(pattern)
	if err != nil {
		return nil, false, err
	}
	refs, more = r.pageOfRefs("", after, limit, selection.Has)
	return refs, more, nil
}

// Ref finds a ref by its full or short name, or the default branch by HEAD. Unlike
// in git, a tag cannot hide the branch of the same name.
func (r *Reader) Ref(name string) (object.Ref, error) {
	if name == "HEAD" || name == "@" {
		name = r.Head
	}
	for _, full := range refname.Candidates(name) {
		if ref := r.refs.Get(full); ref.ID != object.None {
			return ref, nil
		}
	}
	if name == r.Head {
		return object.Ref{}, fault.Errorf(fault.NoSuchRevision, "no such revision: %s has no commits yet", strings.TrimPrefix(name, refname.Branches))
	}
	return object.Ref{}, fault.Errorf(fault.NoSuchRevision, "no such revision: %.200q", name)
}

// BranchAt returns the branch that a revision names, or zero if it names something else. commit is what it resolves to.
func (r *Reader) BranchAt(revision string, commit object.ID) object.Ref {
	ref, err := r.Ref(revision)
	if err != nil || !refname.IsBranch(ref.Name) || ref.ID != commit {
		return object.Ref{}
	}
	return ref
}
