package blobs

import "github.com/refkeeper/refkeeper/internal/base/lru"

// Stats describes the memory caches: that of tables, and that of blocks and small values.
func (s *Store) Stats() (tables, blocks lru.Stats) {
	blocks = s.memory.Stats()
	blocks.Misses = s.misses.Load()
	return s.tables.stats(), blocks
}
