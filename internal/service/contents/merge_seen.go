package contents

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

// MergeSeen is Merge for a commit of this repository that the caller has looked at. It lands that commit, even
// if m.Source has moved or gone since. m.Source names the commit in the default message. With m.DeleteSource it
// is a branch, which is deleted only if it is still at the commit.
func (w *Writer) MergeSeen(ctx context.Context, commit object.ID, m MergeRequest) (merged Merged, err error) {
	request, err := w.newMergeLanding(m)
	if err != nil {
		return merged, err
	}
	source := mergeSource{Reader: w.Reader, name: w.name, branch: refname.Branch(request.SourceName)}
	source.commit, err = w.ResolveCommit(ctx, commit.String())
	if err != nil {
		return merged, err
	}
	return w.mergeResolved(ctx, request, source, m)
}
