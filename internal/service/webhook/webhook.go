// Package webhook sends a repository's events to URLs, in order and at least once.
//
// There is no queue. A webhook's record holds a cursor in the chain of manifests, so a push
// writes nothing for it. An index lists the webhooks, and each node keeps a worker for each.
// When a node sees a new manifest, the workers of that repository take the leases in their
// records, send the events after the cursors, and release the leases. Each node also wakes all
// its workers periodically, to finish what a dead node left undone.
//
// A cursor moves past an event only after the receiver has accepted it, so no clock and no
// lease decides what is delivered. They only keep repeated deliveries rare.
package webhook

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/service/events"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const secretSize = 32

var (
	// ErrNotFound means that the repository has no webhook with the id.
	ErrNotFound = fault.New(fault.NotFound, "no such webhook")
	// ErrTooMany means that there is no room for another webhook.
	ErrTooMany = fault.New(fault.Conflict, "too many webhooks")
)

// Webhook is a receiver's URL, and the state of the deliveries to it.
type Webhook struct {
	ID  string
	URL string
	// Secret is set only in the result of Add.
	Secret    string
	User      string
	CreatedAt time.Time
	// State is "ok", "retrying", "disabled" or "damaged".
	State string
	// Seq is the change up to which all events are delivered. Behind counts the later changes, and
	// LagSeconds is the age of the oldest of those.
	Seq, Behind uint64
	LagSeconds  int64
	// LastError is kept after a later success.
	LastError                  string
	LastErrorAt, NextAttemptAt time.Time
}

// Encoder returns the JSON that a receiver gets for an event.
type Encoder func(events.Event) ([]byte, error)

// Service manages webhooks and delivers their events, on one node. It is safe for concurrent use.
type Service struct {
	// Audit is optional, and must be set before the first use.
	Audit *auditlog.Log

	store    store.Mutable
	index    index
	registry *publish.Registry
	feed     *events.Feed
	encode   Encoder
	guard    guard
	client   *http.Client
	log      *slog.Logger

	mu      sync.Mutex
	workers map[manifest.RepoID][]*worker
	// indexChanged makes the node read the index now.
	indexChanged backoff.Wakeup

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a service that delivers nothing until Start. The caller must pass each new snapshot to
// Notify.
func New(registry *publish.Registry, feed *events.Feed, encode Encoder, allowed Networks, log *slog.Logger) *Service {
	g := guard{allowed, net.DefaultResolver.LookupNetIP}
	s := &Service{
		store: registry.Store, index: index{registry.Store}, registry: registry, feed: feed, encode: encode, guard: g, client: newClient(g), log: log,
		workers: map[manifest.RepoID][]*worker{}, indexChanged: backoff.NewWakeup(),
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Add makes a webhook that gets every event after from. Only its result has the secret.
func (s *Service) Add(ctx context.Context, from *snapshot.Snapshot, address string, by Author) (none Webhook, err error) {
	hook := hookRecord{
		Target:   target{Secret: make([]byte, secretSize), Author: by, Created: time.Now().UTC().Truncate(time.Second)},
		Progress: progress{After: events.After(from.Link)},
	}
	rand.Read(hook.Target.Secret)
	if hook.Target.URL, err = s.guard.checkURL(ctx, address); err != nil {
		return none, err
	}
	// The limits are checked first, so that a refusal leaves no record. Records are never deleted.
	entries, err := s.index.readShardRecord(ctx, shardOf(from.Repo))
	if errors.Is(err, store.ErrCorrupt) {
		return none, withRepairAdvice(err)
	}
	if err == nil {
		err = checkRoom(entries, from.Repo)
	}
	if err != nil {
		return none, err
	}
	e := entry{from.Repo, strings.ToLower(rand.Text()[:16])}
	if err := record.ReplaceWitnessed(ctx, s.store, e.key(), hook); err != nil {
		return none, err
	}
	if err := s.index.add(ctx, e); err != nil {
		return none, err
	}
	s.indexChanged.Send()
	added := describe(e, hook)
	if err := s.Audit.Record(ctx, auditEvent(actionAdd, from.Name, added)); err != nil {
		return none, err
	}
	added.Secret = formatSecret(hook.Target.Secret)
	return added, nil
}

func withRepairAdvice(err error) error {
	return fmt.Errorf(`%w: run "refkeeper repo repair --all", with --from if there is a backup`, err)
}

// List returns a repository's webhooks, oldest first.
func (s *Service) List(ctx context.Context, id manifest.RepoID) ([]Webhook, error) {
	entries, err := s.index.ofRepo(ctx, id)
	if err != nil {
		return nil, err
	}
	listed, err := parallel.Map(ctx, store.Parallel, entries, func(ctx context.Context, e entry) (Webhook, error) {
		hook, err := record.LoadWitnessed[hookRecord](ctx, s.store, e.key())
		if errors.Is(err, store.ErrCorrupt) {
			return Webhook{ID: e.ID, State: "damaged", LastError: withRepairAdvice(err).Error(), LastErrorAt: time.Now().UTC()}, nil
		}
		if err != nil || !hook.exists() {
			return Webhook{}, err
		}
		w := describe(e, hook)
		err = s.measureLag(ctx, id, &w)
		return w, err
	})
	return slices.DeleteFunc(listed, func(w Webhook) bool { return w.ID == "" }), err
}

// HasAny reports whether List would return a webhook.
func (s *Service) HasAny(ctx context.Context, id manifest.RepoID) (bool, error) {
	listed, err := s.List(ctx, id)
	return len(listed) > 0, err
}

func (s *Service) measureLag(ctx context.Context, id manifest.RepoID, w *Webhook) error {
	latest, err := s.registry.Repo(id).Latest(ctx)
	if err != nil || latest.Seq <= w.Seq {
		return err
	}
	oldest, err := latest.At(ctx, max(w.Seq+1, latest.Horizon))
	if damage.Is(err) { // The manifest is damaged, or a sweep has just deleted it.
		oldest = latest
	} else if err != nil {
		return err
	}
	w.Behind = latest.Seq - w.Seq
	w.LagSeconds = max(0, int64(time.Since(oldest.Time.UTC()).Seconds()))
	return nil
}

// Remove removes a webhook, and returns its last state. A node that is delivering to it stops when it
// next renews its lease.
func (s *Service) Remove(ctx context.Context, repo manifest.RepoID, id string) (Webhook, error) {
	e := entry{repo, strings.ToLower(strings.TrimSpace(id))}
	entries, err := s.index.ofRepo(ctx, repo)
	if err != nil {
		return Webhook{}, err
	}
	if !slices.Contains(entries, e) {
		return Webhook{}, fmt.Errorf("%w: %.40q", ErrNotFound, id)
	}
	was, err := s.wipeAndUnlist(ctx, e)
	removed := describe(e, was)
	if err == nil {
		s.recordRemoval(ctx, e, removed)
	}
	return removed, err
}

// wipeAndUnlist replaces a webhook's record with one that only says Removed, and then removes its entry from the index.
// A node that finds a wiped record still listed calls it again.
func (s *Service) wipeAndUnlist(ctx context.Context, e entry) (was hookRecord, err error) {
	_, err = record.UpdateOrReset(ctx, s.store, e.key(), func(hook *hookRecord) bool {
		if hook.Removed {
			return false
		}
		was = *hook
		*hook = hookRecord{Removed: true}
		return true
	})
	if err == nil {
		err = s.index.remove(ctx, e)
	}
	s.indexChanged.Send()
	return was, err
}

func describe(e entry, hook hookRecord) Webhook {
	p := hook.Progress
	w := Webhook{
		ID: e.ID, User: hook.Target.User, CreatedAt: hook.Target.Created, State: "ok", Seq: p.After.Seq,
		LastError: p.Error, LastErrorAt: p.ErrorTime, NextAttemptAt: p.Retry,
	}
	if u, err := url.Parse(hook.Target.URL); err == nil {
		w.URL = u.Redacted()
	}
	switch {
	case p.Disabled:
		w.State = "disabled"
	case p.Failures > 0:
		w.State = "retrying"
	}
	return w
}
