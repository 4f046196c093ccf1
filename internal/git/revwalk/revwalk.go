// Package revwalk answers questions about a history with the commits, and the order, that git gives. It
// reads no commit that the graph file has a record for.
package revwalk

import (
	"container/heap"
	"context"
	"fmt"
	"math"

	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/treewalk"
)

// Budget is what a Walker may read. Beyond that it fails with pack.ErrDeclined.
type Budget struct {
	Commits int
	// CommitBytes counts only the commits that have to be parsed.
	CommitBytes int64
	// TreeSize is the size of the largest tree.
	TreeSize int64
}

// Unlimited returns the Budget of a walk that only its context ends.
func Unlimited() Budget { return Budget{math.MaxInt, pack.NoLimit, pack.NoLimit} }

// These bound what one call of scout looks at.
const (
	scoutedAtOnce   = 1024
	maxScoutedBytes = 4 << 20
)

var errSpent = fmt.Errorf("%w: the walk is too long", pack.ErrDeclined)

// Walker walks a history. It is for one goroutine.
type Walker struct {
	history *graph.History
	trees   treewalk.Reader
	budget  Budget
	// scouted has the commits whose trees have been prefetched.
	scouted pack.Numbers
}

// New returns a Walker, all of whose walks share one budget.
func New(history *graph.History, budget Budget) *Walker {
	return &Walker{history: history, trees: treewalk.Reader{Set: history.Set, MaxSize: budget.TreeSize}, budget: budget}
}

type commit struct {
	graph.Commit
	number pack.Number
}

func (w *Walker) commit(ctx context.Context, n pack.Number) (commit, error) {
	if err := ctx.Err(); err != nil {
		return commit{}, err
	}
	if w.budget.Commits <= 0 {
		return commit{}, errSpent
	}
	w.budget.Commits--
	record, err := w.history.CommitWithin(ctx, n, &w.budget.CommitBytes)
	return commit{record, n}, err
}

// rootTree returns the data of a commit's tree.
func (w *Walker) rootTree(ctx context.Context, c commit) ([]byte, error) {
	if !w.scouted.Has(c.number) && w.history.IsCold() {
		w.scout(ctx, c)
	}
	return w.history.Content(ctx, c.Tree, w.budget.TreeSize)
}

// scout prefetches the trees of a commit and of its nearest ancestors, which a walk is likely to read next.
// It ignores errors, which the walk will meet again if they matter.
func (w *Walker) scout(ctx context.Context, from commit) {
	bytesLeft := min(w.budget.CommitBytes, maxScoutedBytes)
	var trees []pack.Number
	var next queue
	w.scouted.Add(from.number)
	next.add(from)
	for len(next.commits) > 0 && len(trees) < scoutedAtOnce {
		c := next.take()
		trees = append(trees, c.Tree)
		for _, n := range c.Parents {
			if w.scouted.Has(n) {
				continue
			}
			parent, err := w.history.CommitWithin(ctx, n, &bytesLeft)
			if err != nil {
				return
			}
			w.scouted.Add(n)
			next.add(commit{parent, n})
		}
	}
	for _, left := range next.commits {
		w.scouted.Remove(left.number)
	}
	w.history.PrefetchContents(ctx, trees)
}

// queue yields the newest commit first, and among equally new ones the first that was added.
type queue struct {
	commits queued
	added   int
}

func (q *queue) add(c commit) {
	q.added++
	heap.Push(&q.commits, arrival{c, q.added})
}

func (q *queue) take() commit { return heap.Pop(&q.commits).(arrival).commit }

type arrival struct {
	commit
	order int
}

// queued is the heap of a queue.
type queued []arrival

func (q queued) Len() int      { return len(q) }
func (q queued) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queued) Push(a any)   { *q = append(*q, a.(arrival)) }

func (q queued) Less(i, j int) bool {
	return q[i].Date > q[j].Date || q[i].Date == q[j].Date && q[i].order < q[j].order
}

func (q *queued) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
