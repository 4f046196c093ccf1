package contents

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
)

// commitAndRebase makes a commit on the request's parent, and lands its change on wherever the branch is by then.
func (w *Writer) commitAndRebase(ctx context.Context, p CommitRequest) (Landed, error) {
	branch := w.fullBranchName(p.Branch)
	if err := refname.Check(branch); err != nil {
		return Landed{}, err
	}
	if err := w.caller.MayChange(w.name, branch); err != nil {
		return Landed{}, err
	}
	// A name would mean another commit in a repeat of the request, which would then land a second time.
	if !isAbbreviation(refname.Trim(p.Parent)) || p.From != "" || p.Orphan {
		return Landed{}, invalid(`"rebase" needs "parent", the id of the commit that the changes were made against, and takes neither "from" nor "orphan"`)
	}
	parent, err := w.ResolveCommit(ctx, p.Parent)
	if err != nil {
		return Landed{}, err
	}
	commit, objects, err := w.buildCommit(ctx, p, parent)
	if err != nil {
		return Landed{}, err
	}
	request := &landing.Request{
		Target: branch, Strategy: landing.Rebase, Key: p.Key,
		Picks:     []landing.Pick{{From: parent, To: commit.ID, Description: commit.description()}},
		Committer: object.Person{Name: commit.Committer.Name, Email: commit.Committer.Email, Time: p.Committer.Time},
		// The people are as the request has them, without the times that were filled in.
		Digest: digestOf("commit", w.caller.User, string(parent), string(commit.Tree), commit.Message, p.Author.String(), p.Committer.String()),
	}
	return w.land(ctx, request, objects, false)
}
