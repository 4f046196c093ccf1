package blobs

import (
	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

const (
	// decodedMemory limits the cache of what was computed from packs.
	decodedMemory = 96 << 20
	// decodedOverhead is what an entry of that cache costs in addition to its bytes.
	decodedOverhead = 320
)

// Decoded caches what was computed from the entries of stored packs, such as objects and new deltas.
type Decoded struct {
	*lru.Grouped[manifest.RepoID, decodedKey, []byte]
}

type decodedKey struct {
	owner manifest.RepoID
	pack  manifest.Digest
	pack.CacheKey
}

func newDecoded() Decoded {
	ownerOf := func(key decodedKey) manifest.RepoID { return key.owner }
	return Decoded{lru.NewGrouped(decodedMemory, ownerOf, func(value []byte) int64 { return int64(cap(value)) + decodedOverhead })}
}

// Lookup returns what was computed from the pack with the given data.
func (d Decoded) Lookup(data manifest.Blob, key pack.CacheKey) ([]byte, bool) {
	return d.Get(decodedKey{data.Repo, data.Digest, key})
}

// Keep caches what was computed from the pack with the given data.
func (d Decoded) Keep(data manifest.Blob, key pack.CacheKey, value []byte) {
	d.Put(decodedKey{data.Repo, data.Digest, key}, value)
}

// dropPacks forgets what was computed from those packs of one repository that match.
func (d Decoded) dropPacks(owner manifest.RepoID, match func(cache.Key) bool) {
	d.DropIn(owner, func(key decodedKey) bool { return match(cache.Key{Repo: key.owner, Digest: key.pack}) })
}
