package lru

import (
	"maps"
	"slices"
)

// Grouped is a Cache whose keys each belong to a group, such as a repository. Dropping the values
// of one group takes time in proportion to that group, and not to the whole cache.
type Grouped[G, K comparable, V any] struct {
	*Cache[K, V]

	groupOf func(K) G
	// members is guarded by the Cache's mutex.
	members map[G]map[*entry[K, V]]struct{}
}

// NewGrouped returns an empty cache, as New does.
func NewGrouped[G, K comparable, V any](limit int64, groupOf func(K) G, cost func(V) int64) *Grouped[G, K, V] {
	g := &Grouped[G, K, V]{Cache: New[K](limit, cost), groupOf: groupOf, members: map[G]map[*entry[K, V]]struct{}{}}
	g.onAdd = g.join
	g.onRemove = g.leave
	return g
}

// DropIn is Remove for the keys of one group that match. It unlocks the cache between them, since
// Removed may be slow.
func (g *Grouped[G, K, V]) DropIn(group G, match func(K) bool) {
	for _, key := range g.keysIn(group) {
		if match(key) {
			g.Remove(key)
		}
	}
}

// Groups returns the groups that have a value in the cache, in no particular order.
func (g *Grouped[G, K, V]) Groups() []G {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.members))
}

func (g *Grouped[G, K, V]) keysIn(group G) []K {
	g.mu.Lock()
	defer g.mu.Unlock()
	keys := make([]K, 0, len(g.members[group]))
	for e := range g.members[group] {
		keys = append(keys, e.key)
	}
	return keys
}

func (g *Grouped[G, K, V]) join(e *entry[K, V]) {
	group := g.groupOf(e.key)
	if g.members[group] == nil {
		g.members[group] = map[*entry[K, V]]struct{}{}
	}
	g.members[group][e] = struct{}{}
}

func (g *Grouped[G, K, V]) leave(e *entry[K, V]) {
	group := g.groupOf(e.key)
	delete(g.members[group], e)
	if len(g.members[group]) == 0 {
		delete(g.members, group)
	}
}
