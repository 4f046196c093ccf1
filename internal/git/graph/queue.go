package graph

import (
	"container/heap"
	"iter"

	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// Numbered is a commit with its number.
type Numbered struct {
	Commit
	Number pack.Number
}

// Queue holds commits in the order in which git walks them: the newest first, and among equally new ones
// the first that was added. The zero Queue is empty.
type Queue struct {
	arrivals arrivals
	added    int
}

// Len returns how many commits the Queue holds.
func (q *Queue) Len() int { return len(q.arrivals) }

// Added returns how many commits have ever been added.
func (q *Queue) Added() int { return q.added }

// Add adds a commit.
func (q *Queue) Add(commit Numbered) {
	q.added++
	q.arrivals = append(q.arrivals, arrival{commit, q.added}) // heap.Push would allocate.
	heap.Fix(&q.arrivals, len(q.arrivals)-1)
}

// Next returns the commit that Take would. The Queue must not be empty.
func (q *Queue) Next() Numbered { return q.arrivals[0].Numbered }

// Take removes the next commit, and returns it.
func (q *Queue) Take() Numbered {
	next := q.Next()
	heap.Pop(&q.arrivals)
	return next
}

// All yields the commits in no particular order.
func (q *Queue) All() iter.Seq[Numbered] {
	return func(yield func(Numbered) bool) {
		for _, a := range q.arrivals {
			if !yield(a.Numbered) {
				return
			}
		}
	}
}

type arrival struct {
	Numbered
	order int
}

// arrivals is the heap of a Queue.
type arrivals []arrival

func (h arrivals) Len() int      { return len(h) }
func (h arrivals) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *arrivals) Push(a any)   { *h = append(*h, a.(arrival)) }

func (h arrivals) Less(i, j int) bool {
	return h[i].Date > h[j].Date || h[i].Date == h[j].Date && h[i].order < h[j].order
}

// Pop returns nothing, since Take has read the element already.
func (h *arrivals) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
