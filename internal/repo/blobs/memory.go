package blobs

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

// A value of largeValue bytes or more counts as large. The other two are the capacities of a
// memoryCache for small and for large values.
const (
	largeValue  = 16 << 20
	smallMemory = 48 << 20
	largeMemory = 128 << 20
)

// memoryCache keeps large and small values in separate caches. A value may be larger than a whole
// cache. In a shared cache the next small value would evict it, and every push would download it
// again.
type memoryCache[T any] struct {
	small, large *lru.Grouped[manifest.RepoID, cache.Key, T]
}

func newMemoryCache[T any](cost func(T) int64) memoryCache[T] {
	return memoryCache[T]{lru.NewGrouped(smallMemory, cache.Key.Owner, cost), lru.NewGrouped(largeMemory, cache.Key.Owner, cost)}
}

func (m memoryCache[T]) cacheFor(b manifest.Blob) *lru.Cache[cache.Key, T] {
	if b.Size >= largeValue {
		return m.large.Cache
	}
	return m.small.Cache
}

func (m memoryCache[T]) stats() lru.Stats {
	return m.small.Stats().Plus(m.large.Stats())
}

func (m memoryCache[T]) drop(repo manifest.RepoID, match func(cache.Key) bool) {
	m.small.DropIn(repo, match)
	m.large.DropIn(repo, match)
}

// loadAll returns the value of each blob, and calls load for those that are not in memory. Usually
// all are, and then it starts no goroutine.
func loadAll[T any](ctx context.Context, memory memoryCache[T], blobs []manifest.Blob, load func(context.Context, manifest.Blob) (T, error)) ([]T, error) {
	values := make([]T, len(blobs), len(blobs)+1) // A snapshot appends its manifest's own table.
	var missing []int
	for i, b := range blobs {
		value, ok := memory.cacheFor(b).Get(keyOf(b))
		values[i] = value
		if !ok {
			missing = append(missing, i)
		}
	}
	return values, parallel.Each(ctx, store.Parallel, missing, func(ctx context.Context, i int) (err error) {
		values[i], err = memory.cacheFor(blobs[i]).Load(ctx, keyOf(blobs[i]), func() (T, error) { return load(ctx, blobs[i]) })
		return err
	})
}
