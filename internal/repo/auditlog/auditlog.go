// Package auditlog keeps one log of all changes in a store: those to repositories, and those to users, grants,
// credentials and the like.
//
// The log is a set of immutable segments, whose keys sort newest first. Each node queues its own entries and stores
// them as a segment every few seconds, so nodes never compete for a key. A reader merges the segments by time, and
// drops the entries that several of them hold.
//
// A change to a repository is first of all a manifest. If a node dies with its entry still queued, FillGaps copies
// it from the chain of manifests. Any other change is an Event. Nothing could bring back its entry, so Record stores
// that before it returns.
//
// A store of format 1 has no log. The first release may share such a store and would record nothing, so a log there
// would look complete and not be.
package auditlog

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	// Retention is the least time for which an entry is kept.
	Retention = 90 * units.Day
	// batchDelay is how long a node collects entries before it stores them.
	batchDelay = 2 * time.Second
	// shutdownTimeout limits the last write of a node that stops.
	shutdownTimeout = 2 * time.Second
)

// Log is one node's handle on the audit log. It is safe for concurrent use.
type Log struct {
	store  store.Store
	logger *slog.Logger

	// node and events make the ids of this node's events.
	node   string
	events atomic.Uint64

	queue queue
	// queued wakes the loop that Start starts, and stop ends it.
	queued backoff.Wakeup
	stop   func()
	// writing admits one writer of the queue at a time.
	writing *semaphore.Weighted

	// upgraded is set once the store is known to have format 2 or later.
	upgraded atomic.Bool
	// sawFormat1 is when the store was last found to have format 1.
	sawFormat1 atomic.Pointer[time.Time]

	// checked caches the records that FillGaps keeps.
	checked  *lru.Cache[manifest.RepoID, uint64]
	coverage *coverage
}

// New returns the log of s. Until Start is called, queued entries are stored only along with an event.
func New(s store.Store, logger *slog.Logger) *Log {
	return &Log{
		store: s, logger: logger, node: rand.Text()[:10],
		queued: backoff.NewWakeup(), writing: semaphore.NewWeighted(1),
		checked: lru.New[manifest.RepoID, uint64](maxCheckedRepos, nil), coverage: newCoverage(s),
	}
}

// Start stores queued entries in the background, until Close.
func (l *Log) Start() { l.stop = parallel.Start(context.Background(), l.writeBatches) }

// Close stores what is still queued, if the log was started. Nothing may be recorded afterwards.
func (l *Log) Close() {
	if l.stop == nil {
		return
	}
	l.stop()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if err := l.writeQueue(ctx); err != nil {
		l.logger.Warn("the node stops with audit entries that are not stored", "error", err)
	}
}

func (l *Log) writeBatches(ctx context.Context) {
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.queued:
		}
		if backoff.Sleep(ctx, batchDelay) != nil {
			return
		}
		err := l.writeQueue(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			l.logger.Warn("audit entries could not be stored, and stay queued", "error", err)
		}
		failing = err != nil
		if failing {
			l.queued.Send()
		}
	}
}

// writeQueue returns once the entries that were queued before the call are in the store.
func (l *Log) writeQueue(ctx context.Context) error {
	if err := l.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.writing.Release(1)
	entries := l.queue.all()
	if len(entries) == 0 {
		return nil
	}
	hasLog, err := l.storeHasLog(ctx)
	if hasLog {
		err = writeSegments(ctx, l.store, entries)
	}
	if err == nil {
		l.queue.removeFirst(len(entries))
	}
	return err
}

// storeHasLog reports whether the store's format has an audit log. If the record of the format is damaged, it reports
// true, since an entry too many does less harm than one too few.
func (l *Log) storeHasLog(ctx context.Context) (bool, error) {
	if l.upgraded.Load() {
		return true, nil
	}
	format, err := census.Format(ctx, l.store)
	switch {
	case errors.Is(err, store.ErrCorrupt):
		return true, nil
	case err != nil:
		return false, err
	case format == manifest.Version1:
		l.sawFormat1.Store(new(time.Now()))
		return false, nil
	}
	l.upgraded.Store(true)
	return true, nil
}
