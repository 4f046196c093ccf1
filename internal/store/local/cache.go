package local

import (
	"sync"

	"github.com/refkeeper/refkeeper/internal/store"
)

const cacheBytes = 16 << 20

// cache holds mutable values, up to cacheBytes. It evicts at random, so that a
// hit has nothing to write: a miss costs only a read of the page cache.
type cache struct {
	mu     sync.RWMutex
	values map[string]store.Value
	size   int
}

func cost(key string, value store.Value) int {
	const overhead = 128
	return len(key) + len(value.Data) + overhead
}

func (c *cache) get(key string) (store.Value, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	value, ok := c.values[key]
	return value, ok
}

func (c *cache) put(key string, value store.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key)
	c.size += cost(key, value)
	for victim := range c.values {
		if c.size <= cacheBytes {
			break
		}
		c.remove(victim)
	}
	if c.values == nil {
		c.values = map[string]store.Value{}
	}
	c.values[key] = value
}

func (c *cache) drop(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key)
}

func (c *cache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values, c.size = nil, 0
}

func (c *cache) remove(key string) {
	if value, ok := c.values[key]; ok {
		c.size -= cost(key, value)
		delete(c.values, key)
	}
}
