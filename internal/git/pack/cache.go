package pack

import "github.com/refkeeper/refkeeper/internal/base/lru"

const (
	baseCacheSize = 32 << 20
	// cachedOverhead is roughly the memory that a cache entry takes besides its data.
	cachedOverhead = 200
)

// baseCache holds recently built objects by the offsets of their entries, for use as delta bases.
type baseCache interface {
	Get(offset int64) ([]byte, bool)
	Put(offset int64, data []byte)
}

// newBaseCache returns a baseCache that holds at most baseCacheSize bytes, or one larger object.
func newBaseCache() *lru.Cache[int64, []byte] {
	return lru.New[int64](baseCacheSize, cachedCost)
}

func cachedCost(data []byte) int64 { return int64(cap(data)) + cachedOverhead }
