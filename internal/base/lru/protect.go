package lru

import "container/list"

// Use is Get, and also protects a value that has been used before: all the unprotected values are
// evicted first. So values that are used once, or only through Get, cannot push out the ones that
// are used again and again. Once the protected values cost more than ProtectedLimit, the least
// recently used of them lose their protection.
func (c *Cache[K, V]) Use(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.find(key)
	if e == nil {
		return value, false
	}
	if e.used && !e.protected && e.pins == 0 {
		c.protect(e)
	}
	e.used = true
	return e.value, true
}

func (c *Cache[K, V]) protect(e *entry[K, V]) {
	c.unlist(e)
	e.protected = true
	e.element = c.protected.PushFront(e)
	c.protectedCost += e.cost
	for c.protectedCost > c.ProtectedLimit {
		oldest := c.protected.Back().Value.(*entry[K, V])
		c.unlist(oldest)
		oldest.element = c.order.PushFront(oldest)
	}
}

// listOf returns the list that holds an entry which is not pinned.
func (c *Cache[K, V]) listOf(e *entry[K, V]) *list.List {
	if e.protected {
		return &c.protected
	}
	return &c.order
}

// unlist takes an entry out of its list, which ends its protection.
func (c *Cache[K, V]) unlist(e *entry[K, V]) {
	c.listOf(e).Remove(e.element)
	e.element = nil
	if e.protected {
		e.protected = false
		c.protectedCost -= e.cost
	}
}
