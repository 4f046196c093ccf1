package plan

import (
	"context"
	"math"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// maxComparedHaves bounds the client's commits whose trees are compared with a new shallow commit.
const maxComparedHaves = 64

// addCommits adds the commits that the client lacks, each with its trees and blobs.
func (s *selection) addCommits(ctx context.Context) error {
	tips := slices.Clone(s.wanted.commits)
	for _, n := range s.unshallowed {
		commit, err := s.commit(ctx, n)
		if err != nil {
			return err
		}
		tips = append(tips, commit.Parents...)
	}
	// The client has nothing below its shallow commits.
	walk := &dateWalk{Planner: s.Planner, stopAt: &s.boundary, since: math.MinInt64, limitsExtraSteps: true}
	clientTips := slices.Concat(s.unshallowed, s.haves)
	if len(clientTips) > 0 && len(tips) > 0 {
		if err := walk.run(ctx, tips, clientTips); err != nil {
			return err
		}
	}
	commits, common, err := s.parentsFirst(ctx, tips, &walk.excluded)
	if err != nil || len(commits) == 0 {
		return err
	}
	if err := s.markClientBranches(ctx, walk, common, len(commits)); err != nil {
		return err
	}
	bases, err := s.markClientTrees(ctx, commits, slices.Concat(clientTips, common))
	if err != nil {
		return err
	}
	standIns := bases
	for _, n := range commits {
		if err := s.addCommit(ctx, n, standIns); err != nil {
			return err
		}
		// The commits at one shallow boundary are mostly alike.
		if s.boundary.Has(n) {
			standIns = append([]pack.Number{n}, bases...)
		}
	}
	return s.dropRestored(ctx, clientTips)
}

// parentsFirst lists the commits that tips reach without passing one that the client has, each after its
// parents. It also returns the client's commits that it met, which both sides have in common.
func (s *selection) parentsFirst(ctx context.Context, tips []pack.Number, clientHas *pack.Numbers) (commits, common []pack.Number, _ error) {
	var seen pack.Numbers
	path := []pathStep{{commit: pack.NoNumber, parents: tips}}
	for {
		last := &path[len(path)-1]
		if len(last.parents) == 0 {
			if len(path) == 1 {
				return commits, common, nil
			}
			commits = append(commits, last.commit)
			path = path[:len(path)-1]
			continue
		}
		next := last.parents[0]
		last.parents = last.parents[1:]
		switch {
		case !seen.Add(next):
		case clientHas.Has(next):
			common = append(common, next)
		case s.boundary.Has(next):
			commits = append(commits, next)
		default:
			commit, err := s.commit(ctx, next)
			if err != nil {
				return nil, nil, err
			}
			path = append(path, pathStep{next, commit.Parents})
		}
	}
}

// mayMarkObjects reports whether it helps to mark the trees and blobs of the client's commits. With a filter
// that looks at paths, the client may lack an object that it needs at another path.
func (s *selection) mayMarkObjects() bool { return s.filter.wantsFiles() && !s.filter.byPath() }

// markClientBranches marks as decided what the client's commits brought in, if they are not ancestors of the
// commits that are sent. The new side of an amend or a rebase brings in the same files again. It reads about as
// many commits as are sent.
func (s *selection) markClientBranches(ctx context.Context, walk *dateWalk, common []pack.Number, sent int) error {
	const extraCommits = 8
	if !s.mayMarkObjects() {
		return nil
	}
	var belowCommon pack.Numbers
	for pending := slices.Clone(common); len(pending) > 0; pending = pending[1:] {
		if !walk.seen.Has(pending[0]) || !belowCommon.Add(pending[0]) {
			continue
		}
		parents, _, err := walk.parentsOf(ctx, pending[0])
		if err != nil {
			return err
		}
		pending = append(pending, parents...)
	}
	left := sent + extraCommits
	for _, n := range walk.excludedInOrder {
		if belowCommon.Has(n) || s.boundary.Has(n) || left == 0 {
			continue
		}
		left--
		changes, _, err := s.history.Changes(ctx, n)
		if err != nil {
			return err
		}
		for _, change := range changes {
			s.decided.Add(change.Object)
		}
	}
	return nil
}

// markClientTrees returns one of the client's commits, if it has any, to compare the commits of the shallow
// boundary with. It marks the objects of the client's other commits as decided.
func (s *selection) markClientTrees(ctx context.Context, sent, clientCommits []pack.Number) (bases []pack.Number, _ error) {
	deepens := len(s.unshallowed) > 0
	if len(clientCommits) == 0 || !s.filter.wantsFiles() || !deepens && !slices.ContainsFunc(sent, s.boundary.Has) {
		return nil, nil
	}
	bases = clientCommits[:1]
	if !s.mayMarkObjects() {
		return bases, nil
	}
	// Deeper history brings in the files that the client has at its old boundary, so those are all marked.
	if deepens {
		if err := s.markTree(ctx, bases[0], nil); err != nil {
			return nil, err
		}
	}
	for _, n := range clientCommits[1:min(len(clientCommits), maxComparedHaves)] {
		if err := s.markTree(ctx, n, bases); err != nil {
			return nil, err
		}
	}
	return bases, nil
}

// addCommit adds a commit whose parents are all dealt with. If the client will not have those, it compares
// the commit with standIns instead, which are the client's or have been added.
func (s *selection) addCommit(ctx context.Context, n pack.Number, standIns []pack.Number) error {
	if s.filter.AllowsType(object.Commit) {
		s.plan.Objects.Add(n)
	}
	if !s.filter.wantsFiles() {
		return nil
	}
	if !s.boundary.Has(n) && !s.filter.byPath() {
		changes, listed, err := s.history.Changes(ctx, n)
		if err != nil {
			return err
		}
		if listed {
			return s.addChanges(ctx, changes)
		}
	}
	commit, err := s.commit(ctx, n)
	if err != nil {
		return err
	}
	if s.boundary.Has(n) {
		return s.addTree(ctx, commit.Tree, standIns, 0)
	}
	return s.addTree(ctx, commit.Tree, commit.Parents, 0)
}
