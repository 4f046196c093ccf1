// Package faulty wraps a store for one node of a test, and makes calls fail in every way that the
// store's contract allows.
package faulty

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"sync"
	"sync/atomic"
	"testing/iotest"
	"time"

	"github.com/refkeeper/refkeeper/internal/store"
)

var (
	errUnavailable = fmt.Errorf("%w: injected", store.ErrUnavailable)
	errUnknown     = fmt.Errorf("%w: injected", store.ErrUnknown)
)

// Store asks its Policy which fault to inject into each call. Without a Policy it has no faults.
type Store struct {
	inner   store.Store
	onCrash func()
	policy  atomic.Pointer[Policy]
	// deciding is read-locked while the policy decides about a call.
	deciding sync.RWMutex
	crashed  atomic.Bool
	late     sync.WaitGroup
}

// New connects to inner. It calls onCrash when the node is to stop what it is doing.
func New(inner store.Store, onCrash func()) *Store { return &Store{inner: inner, onCrash: onCrash} }

// SetPolicy sets the policy for calls that have not begun.
func (s *Store) SetPolicy(p Policy) { s.policy.Store(&p) }

// StopFaults ends the faults. Once it returns, a node that has not crashed never will.
func (s *Store) StopFaults() {
	s.deciding.Lock()
	defer s.deciding.Unlock()
	s.policy.Store(nil)
}

// Crashed reports whether the node has crashed.
func (s *Store) Crashed() bool { return s.crashed.Load() }

func (s *Store) faultFor(ctx context.Context, call Call) (fault Fault) {
	s.deciding.RLock()
	defer s.deciding.RUnlock()
	if policy := s.policy.Load(); policy != nil && !s.Crashed() {
		fault = (*policy)(ctx, call)
	}
	if s.Crashed() {
		return Fault{Outcome: Refused}
	}
	if fault.Crash {
		s.crashed.Store(true)
		s.onCrash()
	}
	return fault
}

func (s *Store) write(ctx context.Context, call Call, do func(context.Context) error) error {
	switch fault := s.faultFor(ctx, call); fault.Outcome {
	case Answered:
		defer fault.pause()
		return do(ctx)
	case Refused:
		return errUnavailable
	case ReplyLost:
		if fault.Crash {
			ctx = context.WithoutCancel(ctx) // The crash may have ended ctx, but the request has left the node.
		}
		_ = do(ctx) // The reply is lost.
		fault.pause()
	case Late:
		s.late.Go(func() {
			fault.pause()
			_ = do(context.WithoutCancel(ctx))
		})
	}
	return errUnknown
}

// Create implements store.Immutable.
func (s *Store) Create(ctx context.Context, key string, value *io.SectionReader) error {
	data, err := io.ReadAll(io.NewSectionReader(value, 0, value.Size())) // A late write outlives value.
	if err != nil {
		return err
	}
	return s.write(ctx, Call{Op: Create, Key: key}, func(ctx context.Context) error { return s.inner.Create(ctx, key, store.Bytes(data)) })
}

// Delete implements store.Immutable.
func (s *Store) Delete(ctx context.Context, key string) error {
	return s.write(ctx, Call{Op: Delete, Key: key}, func(ctx context.Context) error { return s.inner.Delete(ctx, key) })
}

// Swap implements store.Mutable.
func (s *Store) Swap(ctx context.Context, key string, old store.Version, data []byte) (store.Version, error) {
	var version store.Version
	data = bytes.Clone(data)
	err := s.write(ctx, Call{Swap, key, data}, func(ctx context.Context) (err error) {
		version, err = s.inner.Swap(ctx, key, old, data)
		return err
	})
	if err != nil {
		return store.Absent, err
	}
	return version, nil
}

// Flush implements store.Store.
func (s *Store) Flush(ctx context.Context) error {
	if s.faultFor(ctx, Call{Op: Flush}).Outcome != Answered {
		return errUnavailable
	}
	return s.inner.Flush(ctx)
}

// Scrub implements store.Store.
func (s *Store) Scrub(ctx context.Context) error {
	if s.faultFor(ctx, Call{Op: Scrub}).Outcome != Answered {
		return errUnavailable
	}
	return s.inner.Scrub(ctx)
}

// Now implements store.Store.
func (s *Store) Now(ctx context.Context) (time.Time, error) { return s.inner.Now(ctx) }

// Load implements store.Mutable.
func (s *Store) Load(ctx context.Context, key string, known store.Version) (store.Value, error) {
	fault := s.faultFor(ctx, Call{Op: Load, Key: key})
	if fault.Outcome != Answered {
		return store.Value{}, errUnavailable
	}
	defer fault.pause()
	return s.inner.Load(ctx, key, known)
}

// Open implements store.Immutable.
func (s *Store) Open(ctx context.Context, key string, part store.Range) (io.ReadCloser, error) {
	fault := s.faultFor(ctx, Call{Op: Open, Key: key})
	if fault.Outcome != Answered && fault.Outcome != ReplyLost {
		return nil, errUnavailable
	}
	defer fault.pause()
	r, err := s.inner.Open(ctx, key, part)
	if err != nil || fault.Outcome == Answered {
		return r, err
	}
	return cutOff{io.MultiReader(io.LimitReader(r, 20), iotest.ErrReader(errUnavailable)), r}, nil
}

type cutOff struct {
	io.Reader
	io.Closer
}

// List implements store.Immutable.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return list(ctx, s, prefix, s.inner.List)
}

// Keys implements store.Mutable.
func (s *Store) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return list(ctx, s, prefix, s.inner.Keys)
}

// ListPage implements store.Immutable.
func (s *Store) ListPage(ctx context.Context, prefix, after string, limit int) ([]store.Entry, error) {
	return listPage(ctx, s, prefix, func() ([]store.Entry, error) { return s.inner.ListPage(ctx, prefix, after, limit) })
}

// KeysPage implements store.Mutable.
func (s *Store) KeysPage(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	return listPage(ctx, s, prefix, func() ([]string, error) { return s.inner.KeysPage(ctx, prefix, after, limit) })
}

func listPage[T any](ctx context.Context, s *Store, prefix string, inner func() ([]T, error)) ([]T, error) {
	fault := s.faultFor(ctx, Call{Op: List, Key: prefix})
	if fault.Outcome != Answered {
		return nil, errUnavailable
	}
	defer fault.pause()
	return inner()
}

func list[T any](ctx context.Context, s *Store, prefix string, inner func(context.Context, string) iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		fault := s.faultFor(ctx, Call{Op: List, Key: prefix})
		if fault.Outcome == Answered || fault.Outcome == ReplyLost {
			pause := sync.OnceFunc(fault.pause)
			defer pause()
			for item, err := range inner(ctx, prefix) {
				pause()
				if !yield(item, err) || err != nil {
					return
				}
				if fault.Outcome == ReplyLost {
					break
				}
			}
		}
		if fault.Outcome != Answered {
			yield(*new(T), errUnavailable)
		}
	}
}

// Close waits for the late writes to finish. No call may be running.
func (s *Store) Close() error {
	s.late.Wait()
	return s.inner.Close()
}
