package plan

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// maxSimilar bounds a plan's hints. A plan with more objects is mostly whole chains of stored deltas.
const maxSimilar = 1 << 18

// selection is a plan while it is being made.
//
// Commits are added after their parents. So when a commit's turn comes, everything in its parents' trees is
// either planned or the client's already, and so is everything in a tree that is decided.
type selection struct {
	*Planner
	filter filter
	plan   pack.Plan
	// decided has the trees and blobs that are planned, that the client has, or that the filter has dropped.
	decided pack.Numbers
	// repeated has the planned blobs that an earlier commit may have brought in too.
	repeated pack.Numbers
}

func (p *Planner) newSelection(ctx context.Context) (*selection, error) {
	f, err := newFilter(ctx, p.history, p.fetch.Filter)
	return &selection{Planner: p, filter: f}, err
}

func (s *selection) addChanges(ctx context.Context, changes []graph.Change) error {
	allowsBlobs := s.filter.AllowsType(object.Blob)
	for _, change := range changes {
		if allowsBlobs || !change.IsBlob {
			s.addChange(change)
		}
	}
	return s.addSteps(ctx, len(changes))
}

// addChange adds a tree or a blob, and reports whether it was undecided.
func (s *selection) addChange(change graph.Change) bool {
	if change.Old != pack.NoNumber {
		s.decided.Add(change.Old)
	}
	if !s.decided.Add(change.Object) {
		return false
	}
	t := object.Tree
	if change.IsBlob {
		t = object.Blob
	}
	if !s.filter.AllowsType(t) {
		return true
	}
	s.plan.Objects.Add(change.Object)
	if change.IsBlob && change.IsRepeat {
		s.repeated.Add(change.Object)
	}
	if change.Old != pack.NoNumber && len(s.plan.Similar) < maxSimilar {
		s.plan.Similar = append(s.plan.Similar, pack.Pair{Old: change.Old, New: change.Object})
	}
	return true
}

// addTree adds the objects of a tree that are not in the trees of some commits. rootDepth is the depth that
// a filter sees the tree at.
func (s *selection) addTree(ctx context.Context, tree pack.Number, commits []pack.Number, rootDepth int) error {
	diff, err := s.history.DiffOf(ctx, tree, commits)
	if err != nil {
		return err
	}
	diff.ByPath = s.filter.byPath()
	return s.history.Diff(ctx, diff, func(entry graph.Entry) (descend bool, err error) {
		if err := s.step(ctx); err != nil || entry.Type == object.Blob && !s.filter.AllowsType(object.Blob) {
			return false, err
		}
		entry.Depth += rootDepth
		if diff.ByPath {
			return s.addByPath(ctx, entry)
		}
		change := graph.Change{Old: pack.NoNumber, IsBlob: entry.Type == object.Blob}
		change.Object, err = s.history.RequireNumber(ctx, entry.ID)
		if err == nil && entry.Old != object.None {
			change.Old, err = s.history.RequireNumber(ctx, entry.Old)
		}
		return err == nil && s.addChange(change), err
	})
}

// addByPath adds an entry if a filter that looks at paths allows it. Such a filter may drop an object at one
// path and keep it at another, so the object is not decided.
func (s *selection) addByPath(ctx context.Context, entry graph.Entry) (descend bool, _ error) {
	if err := s.addSteps(ctx, s.filter.matchSteps); err != nil || !s.filter.allowsPath(entry) {
		return false, err
	}
	n, err := s.history.RequireNumber(ctx, entry.ID)
	if err != nil {
		return false, err
	}
	if s.filter.AllowsType(entry.Type) {
		s.plan.Objects.Add(n)
	}
	return entry.Type == object.Tree && s.filter.enter(n, entry), nil
}

// markTree marks as decided the objects of a client's commit that are not in the trees of some others.
func (s *selection) markTree(ctx context.Context, n pack.Number, others []pack.Number) error {
	commit, err := s.commit(ctx, n)
	if err != nil {
		return err
	}
	diff, err := s.history.DiffOf(ctx, commit.Tree, others)
	if err != nil {
		return err
	}
	return s.history.Diff(ctx, diff, func(entry graph.Entry) (descend bool, _ error) {
		n, err := s.history.RequireNumber(ctx, entry.ID)
		if err != nil {
			return false, err
		}
		return s.decided.Add(n), s.step(ctx)
	})
}

// dropLargeBlobs applies a filter's limit on blobs. It reads their headers in the order of the packs.
func (s *selection) dropLargeBlobs(ctx context.Context) error {
	limit, limited := s.filter.BlobLimit()
	if !limited {
		return nil
	}
	for n := range s.plan.Objects.From(0) {
		t, err := s.history.TypeOf(ctx, n)
		if err != nil {
			return err
		}
		if t != object.Blob {
			continue
		}
		size, err := s.history.SizeOf(ctx, n)
		if err != nil {
			return err
		}
		if size >= limit {
			s.plan.Objects.Remove(n)
		}
	}
	return nil
}

// addWantedTrees adds what is in the trees that the client named.
func (s *selection) addWantedTrees(ctx context.Context) error {
	if !s.filter.wantsFiles() {
		return nil
	}
	for _, tree := range s.wanted.trees {
		// To git's filters, the entries of a wanted tree are at the depth of a commit's tree.
		if err := s.addTree(ctx, tree, nil, -1); err != nil {
			return err
		}
	}
	return nil
}

// addWanted adds the objects that the client named, whatever the filter says and whatever its haves reach.
func (s *selection) addWanted(context.Context) error {
	// A client that deepens sends wants for commits that it has already. Those are not sent again.
	var clientHas pack.Numbers
	for _, n := range slices.Concat(s.haves, s.unshallowed) {
		clientHas.Add(n)
	}
	for n := range s.wanted.all.From(0) {
		if !clientHas.Has(n) {
			s.plan.Objects.Add(n)
		}
	}
	return nil
}
