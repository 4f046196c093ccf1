package auditlog

import (
	"slices"
	"sync"
)

// The queue takes changes to repositories until it has maxQueuedChanges bytes. The rest of its room is for events,
// which FillGaps could not bring back.
const (
	maxQueuedChanges = 16 << 20
	maxQueuedEvents  = 32 << 20
)

// queue holds the entries that this node has not stored yet. An entry stays in it while it is being written, so a
// reader that looks here before it lists the store misses none.
type queue struct {
	mu      sync.Mutex
	entries []Entry
	size    int
}

// add appends all the entries, or none if the queue already holds limit bytes.
func (q *queue) add(limit int, entries ...Entry) (added bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.size >= limit {
		return false
	}
	q.entries = append(q.entries, entries...)
	q.size += sizeOf(entries)
	return true
}

func (q *queue) all() []Entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.entries)
}

func (q *queue) removeFirst(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.size -= sizeOf(q.entries[:n])
	q.entries = append([]Entry(nil), q.entries[n:]...)
}

func sizeOf(entries []Entry) (size int) {
	for _, entry := range entries {
		size += entry.size()
	}
	return size
}
