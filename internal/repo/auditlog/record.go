package auditlog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// These are the longest times that Record and TryRecord wait for the store.
const (
	recordTimeout    = 30 * time.Second
	tryRecordTimeout = 2 * time.Second
)

// ErrNotRecorded means that a change was made, and that its entry is not known to be stored.
var ErrNotRecorded = fault.Public(fault.New(fault.OutcomeUnknown,
	"the change was made, but could not be recorded in the audit log yet: check before you repeat it"))

var errQueueFull = errors.New("the queue of audit entries is full")

// QueuePublished queues the entries of a manifest that this node has published. It does not block. If the queue is
// full, it leaves them to FillGaps.
func (l *Log) QueuePublished(s *snapshot.Snapshot, transactions []manifest.Transaction) {
	entries := entriesOf(s, transactions)
	if len(entries) > 0 && l.queue.add(maxQueuedChanges, entries...) {
		l.queued.Send()
	}
}

// Record returns once the entry of a change that was just made is durable. Otherwise it fails with ErrNotRecorded:
// the entry is then written to the node's logger, and stays queued for the audit log. It does nothing if l is nil.
func (l *Log) Record(ctx context.Context, event Event) error {
	if !l.record(ctx, event, recordTimeout) {
		return ErrNotRecorded
	}
	return nil
}

// TryRecord is Record for a change that takes access away, whose caller must not be held up or told that it failed.
func (l *Log) TryRecord(ctx context.Context, event Event) { l.record(ctx, event, tryRecordTimeout) }

func (l *Log) record(ctx context.Context, event Event, timeout time.Duration) (stored bool) {
	if l == nil {
		return true
	}
	entry := l.newEventEntry(ctx, event)
	// The change was made, so it is recorded even if its client has gone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	err := l.writeDurably(ctx, entry)
	if err != nil {
		l.queued.Send()
		actor := entry.Actor()
		l.logger.Warn("a change is not in the audit log yet", "action", event.Action, "target", event.Target,
			"users", event.Users, "repositories", event.Repos, "details", entry.Event.Details,
			"user", actor.User, "credential", actor.Credential, "address", actor.Address, "request", actor.Request, "error", err)
	}
	return err == nil
}

func (l *Log) newEventEntry(ctx context.Context, event Event) Entry {
	if request := trace.From(ctx); request != nil && event.Actor == (manifest.Actor{}) {
		notes := request.Notes()
		event.Actor = manifest.Actor{User: notes.User, Credential: notes.Credential, Address: notes.Address, Request: request.ID}
	}
	event.Users = slices.Clone(event.Users)
	event.Repos = slices.Clone(event.Repos)
	event.Details = maps.Clone(event.Details)
	maps.DeleteFunc(event.Details, func(_, value string) bool { return value == "" })
	id := fmt.Sprintf("%s%016x", l.node, l.events.Add(1))
	return Entry{Time: clampTime(manifest.At(time.Now())), Event: &event, EventID: id}
}

func (l *Log) writeDurably(ctx context.Context, entry Entry) error {
	if !l.queue.add(maxQueuedEvents, entry) {
		return errQueueFull
	}
	if err := l.writeQueue(ctx); err != nil {
		return err
	}
	return l.store.Flush(ctx)
}
