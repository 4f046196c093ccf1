package revwalk

import "container/heap"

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
