package contents

import (
	"context"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

// Place is a path in a commit. The path need not exist.
type Place struct {
	// Ref is the full name of the ref that led to Commit, or empty.
	Ref    string
	Commit object.ID
	Path   Path
}

// Locate parses REVISION/PATH, in which both parts may have slashes. The revision is, in order of
// preference, a full id, a ref's full name, a branch, a tag, or anything without a slash that Resolve
// accepts. Empty text means the root of the default branch.
func (r *Reader) Locate(ctx context.Context, text string) (place Place, err error) {
	revision, path, _ := strings.Cut(text, "/")
	if ref, rest, ok := r.leadingRef(text); ok {
		place.Ref = ref.Name
		revision = ref.ID.String()
		path = rest
	} else if text == "" {
		place.Ref = r.Head
	} else if revision == "refs" {
		revision = text // The error then names the whole ref.
	}
	place.Commit, err = r.ResolveCommit(ctx, revision)
	if err == nil {
		place.Path, err = ParsePath(path)
	}
	return place, err
}

// leadingRef finds the ref whose name begins text. A namespace has at most one, since no ref's name is
// a directory of another's.
func (r *Reader) leadingRef(text string) (ref object.Ref, rest string, ok bool) {
	namespaces := []string{refname.Branches, refname.Tags}
	if !refname.MayBeShort(r.Format, text) {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		for end := range min(len(text), refname.MaxSize) + 1 {
			if end < len(text) && text[end] != '/' {
				continue
			}
			ref = r.refs.Get(namespace + text[:end])
			if ref.ID != object.None {
				return ref, text[end:], true
			}
		}
	}
	return ref, "", false
}

// RevisionName returns a name that both Locate and Resolve read as the given ref, whatever other refs exist.
// It shortens only the names of branches.
func (r *Reader) RevisionName(ref string) string { return refname.Revision(r.Format, ref) }
