// Package lru is a cache that is bounded by the cost of its values.
package lru

import (
	"cmp"
	"container/list"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/refkeeper/refkeeper/internal/base/keyed"
)

// Cache drops the least recently used values once they cost more than its limit.
// It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	// Removed, if it is set before the first use, is called with each value that
	// leaves the cache, for whatever reason. The cache is locked meanwhile.
	Removed func(V)
	// ProtectedLimit, if it is set before the first use, is the part of the limit that Use may protect.
	ProtectedLimit int64

	limit int64
	cost  func(V) int64
	loads keyed.Flight[K, V]
	// onAdd and onRemove are set in a Grouped cache.
	onAdd, onRemove func(*entry[K, V])

	hits, misses atomic.Uint64

	mu      sync.Mutex
	used    int64
	entries map[K]*entry[K, V]
	// Each entry that is not pinned is in one of these lists of *entry[K, V], newest first.
	order, protected list.List
	protectedCost    int64
}

type entry[K comparable, V any] struct {
	key   K
	value V
	cost  int64
	// element is the entry's position in its list. It is nil while the entry is pinned.
	element *list.Element
	pins    int
	// removeOnUnpin is true if the entry was removed while it was pinned.
	removeOnUnpin bool
	// used says that Use has returned the value.
	used, protected bool
}

// New returns an empty cache. If cost is nil, the limit is a number of values.
func New[K comparable, V any](limit int64, cost func(V) int64) *Cache[K, V] {
	if cost == nil {
		cost = func(V) int64 { return 1 }
	}
	return &Cache[K, V]{limit: limit, cost: cost, entries: map[K]*entry[K, V]{}}
}

// Stats are a cache's hit counts and its fill level. A miss is a value that had to be loaded.
type Stats struct {
	Hits, Misses uint64
	Used, Limit  int64
}

// Plus returns the statistics of two caches together.
func (s Stats) Plus(other Stats) Stats {
	return Stats{s.Hits + other.Hits, s.Misses + other.Misses, s.Used + other.Used, s.Limit + other.Limit}
}

// Stats returns the cache's current statistics.
func (c *Cache[K, V]) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Stats{c.hits.Load(), c.misses.Load(), c.used, c.limit}
}

// Keys returns the keys that have a value now, in no particular order.
func (c *Cache[K, V]) Keys() []K {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.entries))
}

// Get returns the value of key, if it is cached.
func (c *Cache[K, V]) Get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.find(key)
	if e == nil {
		return value, false
	}
	return e.value, true
}

// find returns the entry of key, if there is one, and makes it the most recently used.
func (c *Cache[K, V]) find(key K) *entry[K, V] {
	e := c.entries[key]
	if e == nil {
		return nil
	}
	c.hits.Add(1)
	if e.pins == 0 {
		c.listOf(e).MoveToFront(e.element)
	}
	return e
}

// Put sets the value of a key, which must not be pinned. It never evicts the new value, so even a value that
// exceeds the limit is loaded only once.
func (c *Cache[K, V]) Put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[key]; old != nil {
		c.remove(old)
	}
	e := c.add(key, value)
	c.evict()
	e.element = c.order.PushFront(e)
}

// PutOldest adds a value as the least recently used, unless key already has a value.
func (c *Cache[K, V]) PutOldest(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] == nil {
		e := c.add(key, value)
		e.element = c.order.PushBack(e)
		c.evict()
	}
}

// Load returns the value of key, from fill if need be. Concurrent loads of a key
// share one call of fill and its error; if that caller gives up, another takes over.
func (c *Cache[K, V]) Load(ctx context.Context, key K, fill func() (V, error)) (V, error) {
	if value, ok := c.Get(key); ok {
		return value, nil
	}
	shared := true
	value, err := c.loads.Do(ctx, key, func() (V, error) {
		shared = false
		if value, ok := c.Get(key); ok { // Another load has just ended.
			return value, nil
		}
		c.misses.Add(1)
		value, err := fill()
		if err == nil {
			c.Put(key, value)
		}
		return value, err
	})
	if shared && err == nil {
		c.hits.Add(1)
	}
	return value, err
}

// Pin adds value unless key already has one, and returns the cached value. That value counts against the
// limit, but is not evicted until every Pin has been matched by an Unpin.
func (c *Cache[K, V]) Pin(key K, value V) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		e = c.add(key, value)
	} else if e.pins == 0 {
		c.unlist(e)
	}
	e.pins++
	c.evict()
	return e.value
}

// Unpin ends one Pin of key.
func (c *Cache[K, V]) Unpin(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	e.pins--
	if e.pins > 0 {
		return
	}
	e.element = c.order.PushFront(e)
	if e.removeOnUnpin {
		c.remove(e)
	}
	c.evict()
}

// Remove removes the value of key. A pinned value is removed at its last Unpin.
func (c *Cache[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		c.remove(e)
	}
}

// Removing reports whether the value of key is pinned, and will be removed at its last Unpin.
func (c *Cache[K, V]) Removing(key K) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	return e != nil && e.removeOnUnpin
}

// Drop is Remove for all keys that match.
func (c *Cache[K, V]) Drop(match func(K) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, e := range c.entries {
		if match(key) {
			c.remove(e)
		}
	}
}

// EvictWhile evicts values for as long as full returns true, so that the caller can enforce a limit of its
// own. The cache is locked meanwhile.
func (c *Cache[K, V]) EvictWhile(full func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evictWhile(full)
}

func (c *Cache[K, V]) evict() { c.evictWhile(func() bool { return c.used > c.limit }) }

func (c *Cache[K, V]) evictWhile(full func() bool) {
	for c.order.Len()+c.protected.Len() > 0 && full() {
		oldest := cmp.Or(c.order.Back(), c.protected.Back())
		c.remove(oldest.Value.(*entry[K, V]))
	}
}

// add creates an entry. The caller must pin it or put it into c.order.
func (c *Cache[K, V]) add(key K, value V) *entry[K, V] {
	e := &entry[K, V]{key: key, value: value, cost: c.cost(value)}
	c.entries[key] = e
	c.used += e.cost
	if c.onAdd != nil {
		c.onAdd(e)
	}
	return e
}

func (c *Cache[K, V]) remove(e *entry[K, V]) {
	if e.pins > 0 {
		e.removeOnUnpin = true
		return
	}
	c.unlist(e)
	delete(c.entries, e.key)
	c.used -= e.cost
	if c.onRemove != nil {
		c.onRemove(e)
	}
	if c.Removed != nil {
		c.Removed(e.value)
	}
}
