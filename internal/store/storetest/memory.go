package storetest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/store"
)

// Memory is a store that lives in two maps. It starts no goroutines, and lists in random order so that
// tests catch a caller that relies on an order.
type Memory struct {
	mu        sync.RWMutex
	immutable map[string][]byte
	mutable   map[string]store.Value
}

var _ store.Store = (*Memory)(nil)

// NewMemory returns an empty store.
func NewMemory() *Memory {
	return &Memory{immutable: map[string][]byte{}, mutable: map[string]store.Value{}}
}

// Create implements store.Immutable.
func (m *Memory) Create(ctx context.Context, key string, value *io.SectionReader) error {
	if err := checkCall(ctx, key); err != nil {
		return err
	}
	data := make([]byte, value.Size())
	if _, err := io.ReadFull(io.NewSectionReader(value, 0, value.Size()), data); err != nil {
		return fmt.Errorf("%w: read the value of %s: %w", store.ErrInvalid, key, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, exists := m.immutable[key]; !exists {
		m.immutable[key] = data
	}
	return nil
}

// Open implements store.Immutable.
func (m *Memory) Open(ctx context.Context, key string, part store.Range) (io.ReadCloser, error) {
	if err := checkCall(ctx, key); err != nil {
		return nil, err
	}
	if part.Offset < 0 || part.Length < 0 {
		return nil, fmt.Errorf("%w: range %+v", store.ErrInvalid, part)
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	data, exists := m.immutable[key]
	if !exists {
		return nil, fmt.Errorf("%s: %w", key, store.ErrNotFound)
	}
	data = data[min(part.Offset, int64(len(data))):]
	if part.Length > 0 {
		data = data[:min(part.Length, int64(len(data)))]
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

// List implements store.Immutable.
func (m *Memory) List(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return list(ctx, &m.mu, m.immutable, prefix, func(key string, data []byte) store.Entry {
		return store.Entry{Key: key, Size: int64(len(data))}
	})
}

// ListPage implements store.Immutable.
func (m *Memory) ListPage(ctx context.Context, prefix, after string, limit int) ([]store.Entry, error) {
	return store.SelectPage(m.List(ctx, prefix), after, limit)
}

// Delete implements store.Immutable.
func (m *Memory) Delete(ctx context.Context, key string) error {
	if err := checkCall(ctx, key); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.immutable, key)
	return nil
}

// Load implements store.Mutable. It leaves Data nil whenever the contract allows.
func (m *Memory) Load(ctx context.Context, key string, known store.Version) (store.Value, error) {
	if err := checkCall(ctx, key); err != nil {
		return store.Value{}, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	value, exists := m.mutable[key]
	if !exists {
		return store.Value{}, fmt.Errorf("%s: %w", key, store.ErrNotFound)
	}
	if value.Version == known {
		return store.Value{Version: known}, nil
	}
	return store.Value{Data: bytes.Clone(value.Data), Version: value.Version}, nil
}

// Swap implements store.Mutable. A version is a hash of the value, which is the
// least that the contract promises.
func (m *Memory) Swap(ctx context.Context, key string, old store.Version, data []byte) (store.Version, error) {
	if err := checkCall(ctx, key); err != nil {
		return store.Absent, err
	}
	if len(data) > store.MaxMutableSize {
		return store.Absent, fmt.Errorf("%w: mutable value of %d bytes", store.ErrInvalid, len(data))
	}
	version := store.Version(fmt.Sprintf("%x", sha256.Sum256(data)))
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.mutable[key].Version != old {
		return store.Absent, fmt.Errorf("%s: %w", key, store.ErrConflict)
	}
	m.mutable[key] = store.Value{Data: bytes.Clone(data), Version: version}
	return version, nil
}

// Keys implements store.Mutable.
func (m *Memory) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return list(ctx, &m.mu, m.mutable, prefix, func(key string, _ store.Value) string { return key })
}

// KeysPage implements store.Mutable.
func (m *Memory) KeysPage(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	return store.SelectKeys(m.Keys(ctx, prefix), after, limit)
}

// Flush has nothing to wait for.
func (m *Memory) Flush(ctx context.Context) error { return ctx.Err() }

// Scrub has no disk to clean.
func (m *Memory) Scrub(ctx context.Context) error { return ctx.Err() }

// Now is this machine's time.
func (m *Memory) Now(ctx context.Context) (time.Time, error) { return time.Now(), ctx.Err() }

// Lose removes a mutable key, which the contract forbids, to simulate a partial restore.
func (m *Memory) Lose(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.mutable, key)
}

// Close does nothing, so a test can start a new server on the same Memory.
func (m *Memory) Close() error { return nil }

func checkCall(ctx context.Context, key string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return store.CheckKey(key)
}

func list[V, T any](ctx context.Context, mu *sync.RWMutex, values map[string]V, prefix string, describe func(string, V) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := ctx.Err(); err != nil {
			var none T
			yield(none, err)
			return
		}
		var found []T
		mu.RLock()
		for key, value := range values {
			if strings.HasPrefix(key, prefix) {
				found = append(found, describe(key, value))
			}
		}
		mu.RUnlock()
		for _, item := range found {
			if !yield(item, nil) {
				return
			}
		}
	}
}
