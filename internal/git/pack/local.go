package pack

import (
	"context"
	"io"

	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/base/ranged"
)

const (
	localCacheSize = 64 << 20
	// localBlockSize is small because reads jump about, and a local read costs little to start.
	localBlockSize = 16 << 10
)

// Storage returns the pack as a Storage with a cache of its own, so that a Set can read it.
func (p Pack) Storage() Storage {
	return localPack{p, lru.New[CacheKey](localCacheSize, cachedCost)}
}

type localPack struct {
	Pack
	cache *lru.Cache[CacheKey, []byte]
}

func (p localPack) Count() int                         { return p.Index.Len() }
func (localPack) DeltaSearchDone() bool                { return true }
func (localPack) Damaged(_ Part, err error) error      { return err }
func (p localPack) Cached(key CacheKey) ([]byte, bool) { return p.cache.Get(key) }
func (p localPack) Cache(key CacheKey, value []byte)   { p.cache.Put(key, value) }

func (p localPack) Open(part Part) ranged.Source {
	switch part {
	case DataPart:
		return localData{io.NewSectionReader(p.Data, 0, p.Size)}
	case IndexPart:
		return ranged.Bytes(p.Index.Bytes())
	default:
		return ranged.Bytes(p.Index.OrderTable())
	}
}

// localData is a ranged.Source for a pack in a file or in memory.
type localData struct{ *io.SectionReader }

func (localData) Prefetch(context.Context, ...ranged.Span) {}
func (localData) Missed() bool                             { return false }

func (d localData) Block(ctx context.Context, offset int64) (ranged.Block, error) {
	start := offset - offset%localBlockSize
	data := make([]byte, min(localBlockSize, d.Size()-start))
	if n, err := d.ReadAt(data, start); n < len(data) {
		return ranged.Block{}, err
	}
	return ranged.Block{Start: start, Data: data}, ctx.Err()
}
