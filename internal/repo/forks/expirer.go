package forks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

const (
	// These bound the time between two listings of the expiries that are near the present. A bucket charges for each.
	minPollPeriod = time.Second
	maxPollPeriod = time.Minute
	// lookBack is how far those listings reach before the previous one, since a short-lived fork may expire
	// before its creation has finished.
	lookBack = 20 * time.Second
	// fullListPeriod is the time between two listings of all expiries, which find those that were missed.
	fullListPeriod = 10 * time.Minute
	// creationTimeout is how long after its expiry a fork without a manifest counts as a failed creation.
	creationTimeout = time.Hour
	// A poll lists expiries one window of time at a time. A window is windowMillis long. The keys of its expiries
	// hold their times in milliseconds, and those differ only in the last windowDigits digits. So one prefix lists them.
	windowMillis = 100_000
	windowDigits = 5
)

// expiry says when a fork is to be deleted.
type expiry struct {
	time manifest.Time
	fork manifest.RepoID
}

func (e expiry) key() string { return fmt.Sprintf("%s-%s", timePrefix(e.time), e.fork) }

func timePrefix(t manifest.Time) string { return fmt.Sprintf("%s%015d", keys.ExpiryPrefix, t) }

func parseExpiry(key string) (e expiry, ok bool) {
	digits, fork, _ := strings.Cut(path.Base(key), "-")
	milliseconds, err := strconv.ParseInt(digits, 10, 64)
	e.time = manifest.Time(milliseconds)
	return e, err == nil && e.fork.UnmarshalText([]byte(fork)) == nil && e.key() == key
}

// Expirer deletes the expired forks that no request touches. Every node runs one, and they need no coordination,
// since only one deletion of a fork can be published.
type Expirer struct {
	index Index
	log   *slog.Logger
	// polled is when the last poll that succeeded began, and listedAll is the same for a listing of all expiries.
	polled, listedAll time.Time
	// next is the first expiry that the last poll found to be still ahead, or zero.
	next   manifest.Time
	wakeup backoff.Wakeup
}

// NewExpirer returns an Expirer whose first poll lists all expiries.
func NewExpirer(registry *publish.Registry, log *slog.Logger) *Expirer {
	return &Expirer{index: Index{registry}, log: log, wakeup: backoff.NewWakeup()}
}

// Notify is called with each change that the node learns of. A new fork may expire before the next poll.
func (x *Expirer) Notify(s *snapshot.Snapshot) {
	if s.Seq == 1 && s.Expires != 0 && time.Until(s.Expires.UTC()) < maxPollPeriod {
		x.wakeup.Send()
	}
}

// Run polls until ctx ends.
func (x *Expirer) Run(ctx context.Context) {
	failing := false
	for range backoff.Every(ctx, minPollPeriod) {
		err := x.Poll(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			x.log.Warn("could not delete expired forks", "error", err)
		}
		failing = err != nil
		pause := maxPollPeriod
		if x.next != 0 {
			pause = min(pause, time.Until(x.next.UTC()))
		}
		_ = x.wakeup.Sleep(ctx, pause-minPollPeriod) // The loop ends with ctx.
	}
}

// Poll deletes the forks that have expired. If it fails, the next call covers the same time again.
func (x *Expirer) Poll(ctx context.Context) error {
	if !x.index.enabled() {
		return nil
	}
	now := time.Now().Round(0) // Without the monotonic reading, a jump of the clock counts as time that has passed.
	listAll := now.Sub(x.listedAll).Abs() >= fullListPeriod
	prefixes := []string{keys.ExpiryPrefix}
	if !listAll {
		prefixes = windowsBetween(x.polled.Add(-lookBack), now.Add(maxPollPeriod))
	}
	due, err := x.listDue(ctx, prefixes, manifest.At(now))
	if err != nil {
		return err
	}
	if err := parallel.Each(ctx, store.Parallel, due, x.expire); err != nil {
		return err
	}
	x.polled = now
	if listAll {
		x.listedAll = now
	}
	return nil
}

// windowsBetween returns the key prefix of each window that overlaps the span between two times.
func windowsBetween(from, to time.Time) (prefixes []string) {
	for n := manifest.At(from) / windowMillis; n <= manifest.At(to)/windowMillis; n++ {
		start := timePrefix(n * windowMillis)
		prefixes = append(prefixes, start[:len(start)-windowDigits])
	}
	return prefixes
}

// listDue also sets next.
func (x *Expirer) listDue(ctx context.Context, prefixes []string, now manifest.Time) (due []expiry, _ error) {
	x.next = 0
	for _, prefix := range prefixes {
		for entry, err := range x.index.Registry.Store.List(ctx, prefix) {
			if err != nil {
				return nil, err
			}
			switch e, ok := parseExpiry(entry.Key); {
			case ok && e.time <= now:
				due = append(due, e)
			case ok && (x.next == 0 || e.time < x.next):
				x.next = e.time
			}
		}
	}
	return due, nil
}

// expire deletes a fork if its manifest agrees that it has expired, and deletes the key once it is of no more use.
func (x *Expirer) expire(ctx context.Context, e expiry) error {
	state, err := x.index.Registry.Repo(e.fork).Latest(ctx)
	if damage.Is(err) || errors.Is(err, codec.ErrNewer) {
		return nil // The patrol reports it. The key stays, so the fork expires after its repair.
	}
	if err == nil {
		state, err = x.index.DeleteIfExpired(ctx, state)
	}
	switch {
	case err != nil:
		return err
	case state.Seq == 0 && time.Since(e.time.UTC()) < creationTimeout:
		return nil
	case state.Live() && state.Expires == e.time:
		return nil // The store's clock says that it is too early.
	}
	return x.index.Registry.Store.Delete(ctx, e.key())
}
