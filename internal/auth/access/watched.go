package access

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/keyed"
	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const (
	maxCachedRecordBytes = 64 << 20
	// cachedRecordOverhead is roughly what a cached record takes besides its encoded size.
	cachedRecordOverhead = 256
)

// Watched is a record that nodes cache, and whose changes reach every node within maxRecentAge. It has a witness.
// A record that was never written is the zero T.
type Watched[T any] struct {
	credentials *Credentials
	key         string
}

// Watch returns the watched record under a mutable key. It does not read the store.
func Watch[T any](c *Credentials, key string) Watched[T] { return Watched[T]{c, key} }

// revised is the stored form of a watched record. Revision rises with each change.
type revised[T any] struct {
	Revision int64 `json:"revision"`
	Value    T     `json:"value"`
}

// listable is a record that lists find through empty keys. A key that the record has lost never comes back.
type listable interface{ indexKeys() []string }

func indexKeysOf(value any) []string {
	if i, ok := value.(listable); ok {
		return i.indexKeys()
	}
	return nil
}

// Get returns the record, which the caller must not modify. It does not read the store if the record is cached.
func (w Watched[T]) Get(ctx context.Context) (none T, err error) {
	w.credentials.startPolling()
	recent, err := w.credentials.revocations.recent.current(ctx)
	if err != nil {
		return none, err
	}
	return w.at(ctx, recent)
}

// Fresh is like Get, but sees every change that was made before the call. That costs a read.
func (w Watched[T]) Fresh(ctx context.Context) (none T, err error) {
	recent, err := w.credentials.revocations.recent.fresh(ctx)
	if err != nil {
		return none, err
	}
	return w.at(ctx, recent)
}

// at returns a value that is at least as new as a read of the recent list.
func (w Watched[T]) at(ctx context.Context, recent *recentState) (value T, err error) {
	if pending, found := recent.pendingValue(w.key); found {
		if err := codec.DecodeJSON(pending, &value); err != nil { // The list's checksum holds, so this is no damage.
			return value, fmt.Errorf("a change to %s has content that this release does not know (%s): %w", w.key, err.Error(), codec.ErrNewer)
		}
		return value, nil
	}
	cached, err := w.credentials.revocations.recent.records.load(ctx, w.key, func() (any, error) { return w.readInOneTrip(ctx) })
	value, _ = cached.(T)
	return value, err
}

// atEach is Watched.at for several records. It reads those that are not cached in parallel, and starts no
// goroutine if all are.
func atEach[T any](ctx context.Context, recent *recentState, records []Watched[T]) ([]T, error) {
	values := make([]T, 0, len(records))
	for _, w := range records {
		cached, found := w.credentials.revocations.recent.records.entries.Get(w.key)
		if _, isPending := recent.pendingValue(w.key); isPending || !found {
			break
		}
		value, _ := cached.value.(T)
		values = append(values, value)
	}
	rest, err := parallel.Map(ctx, store.Parallel, records[len(values):], func(ctx context.Context, w Watched[T]) (T, error) { return w.at(ctx, recent) })
	return append(values, rest...), err
}

// read returns the stored value, which lacks a pending change.
func (w Watched[T]) read(ctx context.Context) (T, error) {
	stored, err := record.LoadWitnessed[revised[T]](ctx, w.credentials.store, w.key)
	return stored.Value, err
}

// readInOneTrip is read for a record that often does not exist. It asks for the witness at the same time.
func (w Watched[T]) readInOneTrip(ctx context.Context) (none T, err error) {
	var witnessed bool
	var witnessErr error
	var asked sync.WaitGroup
	asked.Go(func() { witnessed, witnessErr = record.Witnessed(ctx, w.credentials.store, w.key) })
	stored, err := record.Load[revised[T]](ctx, w.credentials.store, w.key)
	asked.Wait()
	switch {
	case err != nil || stored.Revision > 0:
		return stored.Value, err
	case witnessed: // The record is lost, or has just been written.
		return w.read(ctx)
	}
	return none, witnessErr
}

// Update calls change on the record and stores the result, unless change fails or leaves it as it was. It calls
// change again if another writer came first. With an error too, changed says whether the change is, or may be,
// in effect.
func (w Watched[T]) Update(ctx context.Context, change func(*T) error) (changed bool, err error) {
	return w.credentials.changes.commit(ctx, func(d *draft) error { return w.edit(ctx, d, change) })
}

// edit adds to a draft what change does to the record. A draft may edit each record once.
func (w Watched[T]) edit(ctx context.Context, d *draft, change func(*T) error) error {
	stored, err := record.LoadWitnessed[revised[T]](ctx, w.credentials.store, w.key)
	if err != nil {
		return err
	}
	before, err := json.Marshal(stored.Value)
	if err != nil {
		return err
	}
	indexedBefore := indexKeysOf(stored.Value)
	if err := change(&stored.Value); err != nil {
		return err
	}
	write, err := w.writeAfter(stored, indexedBefore)
	if err == nil && !bytes.Equal(write.Record.Value, before) {
		d.add(write)
	}
	return err
}

// writeAfter returns the write that gives a value its next revision. That comes from the clock if it can, so that
// it also rises when the last one was lost.
func (w Watched[T]) writeAfter(last revised[T], indexedBefore []string) (write recordWrite, err error) {
	write = recordWrite{Key: w.key}
	write.Record.Revision = max(last.Revision+1, time.Now().UnixMicro())
	write.Record.Value, err = json.Marshal(last.Value)
	indexedAfter := indexKeysOf(last.Value)
	write.Index = without(indexedAfter, indexedBefore)
	write.Unindex = without(indexedBefore, indexedAfter)
	return write, err
}

func without[T comparable](all, unwanted []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return slices.Contains(unwanted, item) })
}

// Check reads the record from the store, for a damage.Inspector. It fails with store.ErrCorrupt if the record is
// lost or damaged.
func (w Watched[T]) Check(ctx context.Context) error {
	_, err := w.read(ctx)
	return err
}

// Replace stores value if the record is lost or damaged, and tells all nodes. It leaves an intact record alone.
func (w Watched[T]) Replace(ctx context.Context, value T) error {
	_, err := w.credentials.changes.commit(ctx, func(d *draft) error {
		if err := w.Check(ctx); !errors.Is(err, store.ErrCorrupt) {
			return err
		}
		write, err := w.writeAfter(revised[T]{Value: value}, nil)
		d.add(write)
		return err
	})
	return err
}

// recordCache has the watched records that a node has read, including those that do not exist.
type recordCache struct {
	entries *lru.Cache[string, cachedRecord]
	reads   keyed.Flight[recordRead, any]

	// mu makes a drop one step with the rise of drops, so that no read from before it is cached after it.
	mu    sync.Mutex
	drops atomic.Uint64
}

type cachedRecord struct {
	value any
	size  int64
}

// recordRead identifies the reads that callers may share: those that began after the same drop.
type recordRead struct {
	key   string
	drops uint64
}

func newRecordCache() *recordCache {
	return &recordCache{entries: lru.New[string](maxCachedRecordBytes, func(r cachedRecord) int64 { return r.size })}
}

func (c *recordCache) load(ctx context.Context, key string, read func() (any, error)) (any, error) {
	if cached, found := c.entries.Get(key); found {
		return cached.value, nil
	}
	drops := c.drops.Load()
	return c.reads.Do(ctx, recordRead{key, drops}, func() (any, error) {
		value, err := read()
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(value)
		c.mu.Lock()
		defer c.mu.Unlock()
		if err == nil && c.drops.Load() == drops {
			c.entries.Put(key, cachedRecord{value, int64(len(key) + len(encoded) + cachedRecordOverhead)})
		}
		return value, err
	})
}

// dropChanged drops the records that were stored between two reads of the recent list, or all of them if the
// later list does not say which those are.
func (c *recordCache) dropChanged(earlier, later *recentState) {
	changed, complete := later.keysChangedSince(&earlier.recentList)
	if _, continues := later.announcedSince(earlier.position); !continues {
		complete = false // The list may have been lost and replaced.
	}
	if complete && len(changed) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drops.Add(1)
	if !complete {
		c.entries.Drop(func(string) bool { return true })
	}
	for _, key := range changed {
		c.entries.Remove(key)
	}
}
