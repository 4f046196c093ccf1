package contents

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
)

// PickRequest is what a revert and a cherry-pick have in common.
type PickRequest struct {
	// Commits are revisions.
	Commits []string
	// Target is a branch. Empty means the default branch.
	Target string
	// NewBranch, if it is set, is created at Target's tip and gets the new commits. Target then stays as it is.
	NewBranch string
	Key       string
	DryRun    bool
}

// Picked is the result of a revert or a cherry-pick.
type Picked struct {
	Landed
	// Commits are those that were undone or applied, in that order.
	Commits []object.ID
}

// CherryPick applies the changes of some commits to a branch, in order. It compares a merge with its first parent.
func (w *Writer) CherryPick(ctx context.Context, p PickRequest) (picked Picked, err error) {
	target, err := w.pickTarget(p)
	if err != nil {
		return picked, err
	}
	if len(p.Commits) == 0 {
		return picked, invalid(`give the revisions to apply as "commits"`)
	}
	commits, err := w.commitsAt(ctx, p.Commits)
	if err != nil {
		return picked, err
	}
	var picks []landing.Pick
	for _, commit := range commits {
		data, err := w.read(ctx, commit.ID, object.Commit)
		if err != nil {
			return picked, err
		}
		picks = append(picks, landing.Pick{From: cmp.Or(commit.Parents...), To: commit.ID, Description: object.Describe(data)})
		picked.Commits = append(picked.Commits, commit.ID)
	}
	picked.Landed, err = w.landPicks(ctx, p, target, landing.CherryPick, picks)
	return picked, err
}

// pickTarget returns the branch that a request starts from. Its check of the caller's grants only saves work.
func (w *Writer) pickTarget(p PickRequest) (object.Ref, error) {
	target := w.refs.Get(w.fullBranchName(p.Target))
	if target.ID == object.None {
		return target, fault.Errorf(fault.NoSuchRef, "no such ref: there is no branch %.200q", strings.TrimPrefix(target.Name, refname.Branches))
	}
	changed := cmp.Or(p.newBranchRef(), target.Name)
	return target, cmp.Or(refname.Check(changed), w.caller.MayChange(w.name, changed))
}

// newBranchRef returns the full name of the new branch, or "".
func (p PickRequest) newBranchRef() string {
	if typed := refname.Trim(p.NewBranch); typed != "" {
		return refname.Branch(typed)
	}
	return ""
}

// commitsAt reads the commits that some revisions lead to, each once.
func (w *Writer) commitsAt(ctx context.Context, revisions []string) (commits []Commit, _ error) {
	if len(revisions) > landing.MaxPicks {
		return nil, landing.ErrTooManyPicks
	}
	size := 0
	for _, revision := range revisions {
		if refname.Trim(revision) == "" {
			return nil, invalid(`one of "commits" is empty`)
		}
		commit, err := w.CommitAt(ctx, revision)
		if err != nil {
			return nil, err
		}
		size += len(commit.Message)
		if size > maxParsedObject {
			return nil, fmt.Errorf("%w: the messages of these commits are too long together: take fewer at a time", ErrTooLarge)
		}
		if !slices.ContainsFunc(commits, func(listed Commit) bool { return listed.ID == commit.ID }) {
			commits = append(commits, commit)
		}
	}
	return commits, nil
}

func (w *Writer) landPicks(ctx context.Context, p PickRequest, target object.Ref, strategy landing.Strategy, picks []landing.Pick) (Landed, error) {
	if len(picks) == 0 {
		tip, err := w.Commit(ctx, target.ID)
		return Landed{Commit: tip, Update: protocol.Command{Ref: target.Name, Old: target.ID, New: target.ID}}, err
	}
	identity := []string{string(strategy)}
	for _, pick := range picks {
		identity = append(identity, string(pick.From), string(pick.To))
	}
	request := &landing.Request{Target: target.Name, Strategy: strategy, Picks: picks, Digest: digestOf(identity...), Key: p.Key}
	if branch := p.newBranchRef(); branch != "" {
		request.Target = branch
		request.Start = target.ID
	}
	return w.land(ctx, request, nil, p.DryRun)
}
