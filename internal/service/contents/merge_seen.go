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
	request.Source, err = w.ResolveCommit(ctx, commit.String())
	if err != nil {
		return merged, err
	}
	source := mergeSource{Reader: w.Reader, name: w.name, commit: request.Source, branch: refname.Branch(request.SourceName)}
	if m.DeleteSource {
		if err := w.mayDeleteSource(source, request.Target); err != nil {
			return merged, err
		}
	}
	merged.Landed, err = w.land(ctx, request, nil, m.DryRun)
	if err != nil || !m.DeleteSource || m.DryRun {
		return merged, err
	}
	if w.refs.Get(source.branch).ID != object.None { // A repeat finds the branch deleted.
		merged.SourceKept = w.deleteSource(ctx, source)
	}
	merged.SourceDeleted = merged.SourceKept == nil
	return merged, nil
}
