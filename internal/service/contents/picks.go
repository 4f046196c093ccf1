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
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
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
	// Commits are those that were undone or applied, in that order. A repeat may have none.
	Commits []object.ID
}

// CherryPick applies the changes of some commits to a branch, in order. It compares a merge with its first parent.
func (w *Writer) CherryPick(ctx context.Context, p PickRequest) (picked Picked, err error) {
	picking, err := w.startPicking(p, landing.CherryPick)
	if err != nil {
		return picked, err
	}
	if earlier, isRepeat, err := w.findRepeat(ctx, picking); err != nil || isRepeat {
		return Picked{Landed: earlier}, err
	}
	if len(p.Commits) == 0 {
		return picked, invalid(`give the revisions to apply as "commits"`)
	}
	commits, err := w.commitsAt(ctx, p.Commits)
	if err != nil {
		return picked, err
	}
	for _, commit := range commits {
		data, err := w.read(ctx, commit.ID, object.Commit)
		if err != nil {
			return picked, err
		}
		pick := landing.Pick{From: cmp.Or(commit.Parents...), To: commit.ID, Description: object.Describe(data)}
		picking.request.Picks = append(picking.request.Picks, pick)
		picked.Commits = append(picked.Commits, commit.ID)
	}
	picked.Landed, err = w.landPicks(ctx, picking, nil)
	return picked, err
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

// picking is a revert or a cherry-pick on its way to the branch.
type picking struct {
	PickRequest
	request *landing.Request
	// tip is where the request's Target was.
	tip object.Ref
}

// startPicking checks a request's branches. typed is the rest of the request, as the client wrote it.
func (w *Writer) startPicking(p PickRequest, strategy landing.Strategy, typed ...string) (*picking, error) {
	tip := w.refs.Get(w.fullBranchName(p.Target))
	if tip.ID == object.None {
		return nil, fault.Errorf(fault.NoSuchRef, "no such ref: there is no branch %.200q", strings.TrimPrefix(tip.Name, refname.Branches))
	}
	request := &landing.Request{Target: tip.Name, Strategy: strategy, Key: p.Key}
	request.SecondDigest = digestOf(slices.Concat([]string{"typed", string(strategy)}, typed, p.Commits)...)
	if branch := refname.Trim(p.NewBranch); branch != "" {
		request.Target = refname.Branch(branch)
		request.Start = tip.ID
	}
	// The check of the caller's grants only saves work.
	return &picking{p, request, tip}, cmp.Or(refname.Check(request.Target), w.caller.MayChange(w.name, request.Target))
}

// findRepeat returns the result of an earlier request with the same text, although its names may mean other commits now. It
// counts as the same request if it has the same key, or if nothing has landed since.
func (w *Writer) findRepeat(ctx context.Context, p *picking) (_ Landed, isRepeat bool, _ error) {
	annotations, err := w.Annotations(ctx)
	if err != nil {
		return Landed{}, false, err
	}
	earlier, found := annotation.GetLanding(annotations, annotation.LandingKey{Target: p.request.Target, Request: p.request.SecondDigest, ClientKey: p.Key})
	if !found || p.Key == "" && earlier.New != w.refs.Get(p.request.Target).ID {
		return Landed{}, false, nil
	}
	landed, err := w.findRecorded(ctx, p.request.Target, p.request.SecondDigest, p.Key)
	if fault.Is(err, fault.NoSuchRef) {
		return Landed{}, false, nil // The new branch of the earlier request is gone.
	}
	return landed, landed.Repeated, err
}

// landPicks lands a request's picks. objects are those that they need and the repository lacks.
func (w *Writer) landPicks(ctx context.Context, p *picking, objects []object.Object) (Landed, error) {
	if len(p.request.Picks) == 0 {
		commit, err := w.Commit(ctx, p.tip.ID)
		return Landed{Commit: commit, Update: protocol.Command{Ref: p.tip.Name, Old: p.tip.ID, New: p.tip.ID}}, err
	}
	identity := []string{string(p.request.Strategy)}
	for _, pick := range p.request.Picks {
		identity = append(identity, string(pick.From), string(pick.To))
	}
	p.request.Digest = digestOf(identity...)
	return w.land(ctx, p.request, objects, p.DryRun)
}
