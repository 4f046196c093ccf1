package pack

import "container/list"

const (
	baseCacheSize = 32 << 20
	// cachedOverhead is about what an entry costs besides its data.
	cachedOverhead = 160
)

// baseCache keeps the objects last built, by offset, for the deltas on them.
// It holds at most baseCacheSize bytes, or one object. A nil cache keeps nothing.
type baseCache struct {
	byOffset map[int64]*list.Element
	recent   list.List // of cachedBase, the last used first
	size     int
}

type cachedBase struct {
	offset int64
	data   []byte
}

func newBaseCache() *baseCache {
	return &baseCache{byOffset: map[int64]*list.Element{}}
}

func (c *baseCache) get(offset int64) ([]byte, bool) {
	if c == nil {
		return nil, false
	}
	e, ok := c.byOffset[offset]
	if !ok {
		return nil, false
	}
	c.recent.MoveToFront(e)
	return e.Value.(cachedBase).data, true
}

// add keeps an object that get did not find.
func (c *baseCache) add(offset int64, data []byte) {
	if c == nil {
		return
	}
	c.byOffset[offset] = c.recent.PushFront(cachedBase{offset, data})
	c.size += cap(data) + cachedOverhead
	for c.size > baseCacheSize && c.recent.Len() > 1 {
		oldest := c.recent.Remove(c.recent.Back()).(cachedBase)
		delete(c.byOffset, oldest.offset)
		c.size -= cap(oldest.data) + cachedOverhead
	}
}
