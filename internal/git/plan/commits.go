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
	walk := &dateWalk{Planner: s.Planner, cutAt: &s.cut, since: math.MinInt64, bounded: true}
	clientTips := slices.Concat(s.unshallowed, s.haves)
	if len(clientTips) > 0 && len(tips) > 0 {
		if err := walk.run(ctx, tips, clientTips); err != nil {
			return err
		}
	}
	commits, edges, err := s.parentsFirst(ctx, tips, &walk.excluded)
	if err != nil || len(commits) == 0 {
		return err
	}
	if err := s.noteClientBranches(ctx, walk, edges, len(commits)); err != nil {
		return err
	}
	bases, err := s.noteClientTrees(ctx, commits, slices.Concat(clientTips, edges))
	if err != nil {
		return err
	}
	standIns := bases
	for _, n := range commits {
		if err := s.addCommit(ctx, n, standIns); err != nil {
			return err
		}
		// The commits at one shallow boundary are mostly alike.
		if s.cut.Has(n) {
			standIns = append([]pack.Number{n}, bases...)
		}
	}
	return s.dropRestored(ctx, clientTips)
}

// parentsFirst lists the commits that tips reach without passing one that the client has, each after its
// parents. It also returns the client's commits that it met, which are called edges.
func (s *selection) parentsFirst(ctx context.Context, tips []pack.Number, clientHas *pack.Numbers) (commits, edges []pack.Number, _ error) {
	var seen pack.Numbers
	path := []pathStep{{commit: pack.NoNumber, parents: tips}}
	for {
		last := &path[len(path)-1]
		if len(last.parents) == 0 {
			if len(path) == 1 {
				return commits, edges, nil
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
			edges = append(edges, next)
		case s.cut.Has(next):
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

// mayNoteObjects reports whether it helps to note the trees and blobs of the client's commits. With a filter
// that looks at paths, the client may lack an object that it needs at another path.
func (s *selection) mayNoteObjects() bool { return s.filter.wantsFiles() && !s.filter.byPath() }

// noteClientBranches notes what the client has from its commits that no edge leads to. After an amend or a
// rebase, the new commits bring in the same files again. It reads about as many commits as are sent.
func (s *selection) noteClientBranches(ctx context.Context, walk *dateWalk, edges []pack.Number, sent int) error {
	const extraCommits = 8
	if !s.mayNoteObjects() {
		return nil
	}
	var belowEdges pack.Numbers
	for pending := slices.Clone(edges); len(pending) > 0; pending = pending[1:] {
		if !walk.seen.Has(pending[0]) || !belowEdges.Add(pending[0]) {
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
		if belowEdges.Has(n) || s.cut.Has(n) || left == 0 {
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

// noteClientTrees prepares for commits whose parents are not sent. It returns one of the client's commits
// to compare them with, if it has any, and notes what its other commits have besides.
func (s *selection) noteClientTrees(ctx context.Context, sent, clientCommits []pack.Number) (bases []pack.Number, _ error) {
	deepens := len(s.unshallowed) > 0
	if len(clientCommits) == 0 || !s.filter.wantsFiles() || !deepens && !slices.ContainsFunc(sent, s.cut.Has) {
		return nil, nil
	}
	bases = clientCommits[:1]
	if !s.mayNoteObjects() {
		return bases, nil
	}
	// Deeper history brings in the files that the client has at its old boundary, so those are all noted.
	if deepens {
		if err := s.noteTree(ctx, bases[0], nil); err != nil {
			return nil, err
		}
	}
	for _, n := range clientCommits[1:min(len(clientCommits), maxComparedHaves)] {
		if err := s.noteTree(ctx, n, bases); err != nil {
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
	if !s.cut.Has(n) && !s.filter.byPath() {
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
	if s.cut.Has(n) {
		return s.addTree(ctx, commit.Tree, standIns, 0)
	}
	return s.addTree(ctx, commit.Tree, commit.Parents, 0)
}
