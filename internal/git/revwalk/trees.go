package revwalk

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// treesPerListed is about how many trees a log compares for each commit that it lists, merges included.
const treesPerListed = 6

// These bound what one call of scout looks at.
const (
	maxScoutedTrees   = 1024
	maxScoutedCommits = 1 << 15
	// These are bytes of commits, and of trees.
	maxScoutedBytes     = 4 << 20
	maxScoutedTreeBytes = 64 << 20
)

// names is a set of a directory's entries, with the keys of their paths.
type names map[string]graph.PathKey

func (n names) anyIn(filter *graph.PathFilter) bool {
	for _, key := range n {
		if filter.MayHaveChanged(key) {
			return true
		}
	}
	return false
}

// mayChange reports false if the graph shows that a commit has the same as its first parent at all sought paths.
func (w *Walker) mayChange(ctx context.Context, c graph.Numbered) (bool, error) {
	filter, err := w.history.ChangedPaths(ctx, c.Number)
	return w.sought.anyIn(&filter), err
}

// rootTree returns the data of a commit's tree.
func (w *Walker) rootTree(ctx context.Context, c graph.Numbered) ([]byte, error) {
	return w.history.Content(ctx, c.Tree, w.budget.TreeSize)
}

// scout prefetches about count trees that a cold walk is likely to compare, from a commit on. It ignores errors, which the
// walk will meet again if they matter.
func (w *Walker) scout(ctx context.Context, from graph.Numbered, count int) {
	if !w.history.IsCold() || !w.scouted.Add(from.Number) {
		return
	}
	bytesLeft := min(w.budget.CommitBytes, maxScoutedBytes)
	var trees []pack.Number
	var next graph.Queue
	next.Add(from)
	for next.Len() > 0 && len(trees) < min(count, maxScoutedTrees) && next.Added() < min(w.budget.Commits, maxScoutedCommits) {
		c := next.Take()
		compared, err := w.mayChange(ctx, c)
		for i, n := range c.Parents {
			parent := graph.Numbered{Number: n}
			if err == nil {
				parent.Commit, err = w.history.CommitWithin(ctx, n, &bytesLeft)
			}
			if err != nil {
				return
			}
			if compared {
				trees = append(trees, parent.Tree)
			}
			if (i == 0 || compared) && w.scouted.Add(n) { // A walk takes another parent only if the first differs.
				next.Add(parent)
			}
		}
		if compared {
			trees = append(trees, c.Tree)
		}
	}
	for left := range next.All() {
		w.scouted.Remove(left.Number)
	}
	w.history.PrefetchContents(ctx, trees)
	w.scoutSubtrees(ctx, trees)
}

// scoutSubtrees prefetches the trees on the way from some root trees to the walk's directory, a level at a time.
func (w *Walker) scoutSubtrees(ctx context.Context, roots []pack.Number) {
	var level []object.ID
	bytesLeft := maxScoutedTreeBytes
	addSubtree := func(tree []byte, name string) {
		bytesLeft -= len(tree)
		if id, _ := w.trees.Subtree(tree, name); id != object.None && !slices.Contains(level, id) {
			level = append(level, id)
		}
	}
	if len(w.dir) == 0 {
		return
	}
	for _, n := range roots {
		tree, err := w.history.Content(ctx, n, w.budget.TreeSize)
		if err != nil || bytesLeft < 0 {
			return
		}
		addSubtree(tree, w.dir[0])
	}
	w.history.Prefetch(ctx, level)
	for _, name := range w.dir[1:] {
		above := level
		level = nil
		for _, id := range above {
			tree, err := w.trees.Tree(ctx, id)
			if err != nil || bytesLeft < 0 {
				return
			}
			addSubtree(tree, name)
		}
		w.history.Prefetch(ctx, level)
	}
}
