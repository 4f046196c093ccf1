package access

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/keyed"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const (
	maxRecent = 256
	pollEvery = 1500 * time.Millisecond
	// maxRecentAge is how soon a revocation takes effect on every node. A node whose copy of the recent
	// list is older than this, and that cannot read it, refuses all tokens.
	maxRecentAge = 4500 * time.Millisecond
)

// recentList is the record of the latest revocations, which nodes poll because they do not read a
// cached credential again. To announce a revocation is to add one to Count and its id to Latest.
type recentList struct {
	Count  uint64 `json:"count"`
	Latest []ID   `json:"latest"`

	// Changes has the latest changes to watched records, oldest first, and Pending the one after those: see type changes.
	Changes []storedChange `json:"changes,omitempty"`
	Pending *pendingChange `json:"pending,omitempty"`
}

// continues reports whether announcements alone can have turned earlier into n.
func (n *recentList) continues(earlier *recentList) bool {
	if n.Count < earlier.Count {
		return false
	}
	added := min(n.Count-earlier.Count, uint64(len(n.Latest)))
	kept := n.Latest[:len(n.Latest)-int(added)]
	return len(kept) <= len(earlier.Latest) && slices.Equal(kept, earlier.Latest[len(earlier.Latest)-len(kept):])
}

// position is how far one node has read the recent list.
type position struct {
	// generation rises whenever the record is damaged, or cannot have come from the previous record by
	// announcements alone. Counts of different generations cannot be compared.
	generation uint64
	count      uint64
}

// recentState is the result of one read of the recent list.
type recentState struct {
	recentList
	position *position
	// damaged says that the record was lost or corrupt. The list is then empty.
	damaged bool
	// readAt is when the read began.
	readAt time.Time
}

// announcedSince returns the ids that were announced after p. complete is false if the list does not
// reach back that far.
func (r *recentState) announcedSince(p *position) (ids []ID, complete bool) {
	if p.generation != r.position.generation {
		return nil, p.generation > r.position.generation
	}
	missed := r.Count - min(p.count, r.Count)
	if missed > uint64(len(r.Latest)) {
		return nil, false
	}
	return r.Latest[len(r.Latest)-int(missed):], true
}

// recentReader reads the recent list for one node, and caches the last result.
type recentReader struct {
	store store.Mutable
	log   *slog.Logger
	last  atomic.Pointer[recentState]
	// highest is the greatest count that this node has read.
	highest atomic.Uint64
	// records loses a changed record before last shows the change as stored.
	records *recordCache

	reads keyed.Flight[string, *recentState]
}

func newRecentReader(s store.Mutable, log *slog.Logger) *recentReader {
	r := &recentReader{store: s, log: log, records: newRecordCache()}
	r.last.Store(&recentState{position: &position{}})
	return r
}

// current returns a state that is at most maxRecentAge old. It reads the store only if poll has fallen
// behind.
func (r *recentReader) current(ctx context.Context) (*recentState, error) {
	oldest := time.Now().Add(-maxRecentAge)
	if last := r.last.Load(); last.readAt.After(oldest) {
		return last, nil
	}
	return r.readAfter(ctx, oldest)
}

// fresh returns the result of a read that began after the call.
func (r *recentReader) fresh(ctx context.Context) (*recentState, error) {
	return r.readAfter(ctx, time.Now())
}

// readAfter returns the result of a read that began after t, which is not in the future. Unlike
// Flight.DoFresh it shares the failure of an earlier read, so that in an outage a caller waits for one
// read only.
func (r *recentReader) readAfter(ctx context.Context, t time.Time) (*recentState, error) {
	shared := true
	read := func() (*recentState, error) {
		shared = false
		return r.read(ctx)
	}
	next, err := r.reads.Do(ctx, keys.Revocations, read)
	if err == nil && shared && !next.readAt.After(t) {
		return r.reads.Do(ctx, keys.Revocations, read)
	}
	return next, err
}

// read starts a new generation each time that it finds the record damaged. So credentials keep
// working, at the cost of a check against the store after each read.
func (r *recentReader) read(ctx context.Context) (next *recentState, err error) {
	last := r.last.Load()
	next = &recentState{readAt: time.Now()}
	next.recentList, err = record.LoadWitnessed[recentList](ctx, r.store, keys.Revocations)
	next.damaged = errors.Is(err, store.ErrCorrupt)
	if err != nil && !next.damaged {
		return nil, fmt.Errorf("read the revocations: %w", err)
	}
	if next.damaged && !last.damaged {
		r.log.Error(`credentials are checked against the store until "refkeeper repo repair --all" is run`, "error", err)
	}
	next.position = &position{last.position.generation, next.Count}
	if next.damaged || last.damaged || !next.continues(&last.recentList) {
		next.position.generation++
	}
	r.highest.Store(max(r.highest.Load(), next.Count))
	r.records.dropChanged(last, next)
	r.last.Store(next)
	return next, nil
}

// poll runs until ctx ends. It signals done after each successful read, and closes it at the end.
func (r *recentReader) poll(ctx context.Context, done backoff.Wakeup) {
	defer close(done)
	for backoff.Sleep(ctx, pollEvery) == nil {
		if _, err := r.fresh(ctx); err == nil { // If reads keep failing, requests report the error.
			done.Send()
		}
	}
}

// firstCount returns the Count for a record that is new, or that replaces one that was lost or rolled
// back. It comes from the clock, so that it is above any count that another node remembers. A node
// that only compares counts would ignore a lower one.
func (r *recentReader) firstCount() uint64 {
	return max(uint64(max(time.Now().UnixMicro(), 0)), r.highest.Load()+maxRecent+1)
}
