// Package metered counts and times the calls on a store.
package metered

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/refkeeper/refkeeper/internal/base/metrics"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Store meters the calls that read or write keys, and passes the others through.
type Store struct {
	store.Store

	create, open, list, delete, load, swap, keys, flush meter

	failedWrite atomic.Pointer[Failure]
}

// Failure is a call that failed through no fault of its caller.
type Failure struct {
	At  time.Time
	Err error
}

// Wrap returns a store that meters s. The layer is the prefix of the metrics' names, so each layer may
// be wrapped only once. The layer that a node calls is "store". With the ledger tier, the layer below
// that is "bucket".
func Wrap(m *metrics.Registry, layer string, s store.Store) *Store {
	calls := m.Counter(layer+"_requests_total", "Calls on the "+layer+" that have ended.", "kind", "outcome")
	seconds := m.Seconds(layer+"_request_seconds", "Time until a call returned, or a listing ended.", "kind")
	meterFor := func(kind string) meter {
		counter := func(outcome metrics.Outcome) prometheus.Counter { return calls.WithLabelValues(kind, string(outcome)) }
		return meter{seconds.WithLabelValues(kind), counter(metrics.OK), counter(metrics.Refused), counter(metrics.Abandoned), counter(metrics.Failed)}
	}
	return &Store{
		Store: s, create: meterFor("create"), open: meterFor("open"), list: meterFor("list"), delete: meterFor("delete"),
		load: meterFor("load"), swap: meterFor("swap"), keys: meterFor("keys"), flush: meterFor("flush"),
	}
}

type meter struct {
	seconds                        prometheus.Observer
	ok, refused, abandoned, failed prometheus.Counter
}

// observe records a call that has ended. It takes a pointer to the error so that it can be deferred.
func (m *meter) observe(ctx context.Context, began time.Time, result *error) {
	m.seconds.Observe(time.Since(began).Seconds())
	switch err := *result; {
	case err == nil:
		m.ok.Inc()
	case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrConflict), errors.Is(err, store.ErrInvalid):
		m.refused.Inc()
	case errors.Is(ctx.Err(), context.Canceled):
		m.abandoned.Inc()
	default:
		m.failed.Inc()
	}
}

// observeWrite records how a write ended, unless its caller gave it up or the store rightly refused it.
func (s *Store) observeWrite(ctx context.Context, result *error) {
	switch err := *result; {
	case err == nil:
		s.failedWrite.Store(nil)
	case errors.Is(ctx.Err(), context.Canceled):
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, store.ErrUnknown), errors.Is(err, context.DeadlineExceeded):
		s.failedWrite.Store(&Failure{time.Now(), err})
	}
}

// FailedWrite returns the last Create or Swap if it failed, and otherwise nil.
func (s *Store) FailedWrite() *Failure { return s.failedWrite.Load() }

func meterListing[T any](ctx context.Context, m *meter, items iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var last error
		defer m.observe(ctx, time.Now(), &last)
		for item, err := range items {
			last = err
			if !yield(item, err) {
				return
			}
		}
	}
}

// Create implements store.Immutable.
func (s *Store) Create(ctx context.Context, key string, value *io.SectionReader) (err error) {
	defer s.create.observe(ctx, time.Now(), &err)
	defer s.observeWrite(ctx, &err)
	return s.Store.Create(ctx, key, value)
}

// Open implements store.Immutable.
func (s *Store) Open(ctx context.Context, key string, part store.Range) (_ io.ReadCloser, err error) {
	defer s.open.observe(ctx, time.Now(), &err)
	return s.Store.Open(ctx, key, part)
}

// List implements store.Immutable.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return meterListing(ctx, &s.list, s.Store.List(ctx, prefix))
}

// ListPage implements store.Immutable.
func (s *Store) ListPage(ctx context.Context, prefix, after string, limit int) (_ []store.Entry, err error) {
	defer s.list.observe(ctx, time.Now(), &err)
	return s.Store.ListPage(ctx, prefix, after, limit)
}

// Delete implements store.Immutable.
func (s *Store) Delete(ctx context.Context, key string) (err error) {
	defer s.delete.observe(ctx, time.Now(), &err)
	return s.Store.Delete(ctx, key)
}

// Load implements store.Mutable.
func (s *Store) Load(ctx context.Context, key string, known store.Version) (_ store.Value, err error) {
	defer s.load.observe(ctx, time.Now(), &err)
	return s.Store.Load(ctx, key, known)
}

// Swap implements store.Mutable.
func (s *Store) Swap(ctx context.Context, key string, old store.Version, data []byte) (_ store.Version, err error) {
	defer s.swap.observe(ctx, time.Now(), &err)
	defer s.observeWrite(ctx, &err)
	return s.Store.Swap(ctx, key, old, data)
}

// Keys implements store.Mutable.
func (s *Store) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return meterListing(ctx, &s.keys, s.Store.Keys(ctx, prefix))
}

// KeysPage implements store.Mutable.
func (s *Store) KeysPage(ctx context.Context, prefix, after string, limit int) (_ []string, err error) {
	defer s.keys.observe(ctx, time.Now(), &err)
	return s.Store.KeysPage(ctx, prefix, after, limit)
}

// Flush implements store.Store.
func (s *Store) Flush(ctx context.Context) (err error) {
	defer s.flush.observe(ctx, time.Now(), &err)
	return s.Store.Flush(ctx)
}

// Err returns the wrapped store's reason for refusing writes, if it has an Err method.
func (s *Store) Err() error {
	if failing, canFail := s.Store.(interface{ Err() error }); canFail {
		return failing.Err()
	}
	return nil
}
