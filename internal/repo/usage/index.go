package usage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const (
	shardPrefix = keys.UsagePrefix + "shards/"
	totalPrefix = keys.UsagePrefix + "owners/"
	filedPrefix = keys.UsagePrefix + "filed/"

	// maxEntrySize is the most that an entry takes in its shard, apart from its name, in a repository of under 1 TB.
	maxEntrySize = 160
)

// shardKey returns the key of the shard for a name. An owner has up to 256 shards.
func shardKey(name string) string {
	return fmt.Sprintf("%s%s/%02x", shardPrefix, OwnerOf(name), sha256.Sum256([]byte(name))[0])
}

// entryLocation is the record of where a repository has its entry.
type entryLocation struct {
	Under string `json:"under"`
}

func filedKey(id manifest.RepoID) string { return filedPrefix + id.String() }

// total is an owner's record: the sum of each shard that has entries, by the last part of the shard's key.
type total map[string]Figures

func (t total) sum() (sum Figures) {
	for _, figures := range t {
		sum = sum.plus(figures)
	}
	return sum
}

// loadRecord reads a record of the index. It reports a damaged one, and returns the zero T for it.
func loadRecord[T any](ctx context.Context, m *Meter, key string) (T, error) {
	value, err := record.Load[T](ctx, m.store, key)
	if errors.Is(err, store.ErrCorrupt) {
		m.log.Warn("a record of usage is damaged, so the figures may be too low until the next patrol", "error", err)
		return value, nil
	}
	return value, err
}

// updateRecord is record.UpdateOrReset for a change that can fail.
func updateRecord[T any](ctx context.Context, s store.Mutable, key string, change func(*T) (bool, error)) (T, error) {
	var changeErr error
	value, err := record.UpdateOrReset(ctx, s, key, func(value *T) (changed bool) {
		changed, changeErr = change(value)
		return changed && changeErr == nil
	})
	return value, cmp.Or(changeErr, err)
}

// Stored returns what the index has for OWNER or OWNER/NAME, in lower case.
func (m *Meter) Stored(ctx context.Context, name string) (Figures, error) {
	if !IsOwner(name) {
		shard, err := loadRecord[entries](ctx, m, shardKey(name))
		return shard.named(name).sum(), err
	}
	sums, err := loadRecord[total](ctx, m, totalPrefix+name)
	if err == nil && len(sums) == 0 {
		sums, err = m.sumAllShards(ctx, name) // The record may have been lost.
	}
	return sums.sum(), err
}

func (m *Meter) sumAllShards(ctx context.Context, owner string) (total, error) {
	var shards []string
	for key, err := range m.store.Keys(ctx, shardPrefix+owner+"/") {
		if err != nil {
			return nil, err
		}
		shards = append(shards, key)
	}
	return m.sumShards(ctx, nil, shards)
}

// sumShards returns a copy of old that has the present sums of the given shards.
func (m *Meter) sumShards(ctx context.Context, old total, shardKeys []string) (total, error) {
	shards, err := m.loadShards(ctx, shardKeys)
	sums := total{}
	maps.Copy(sums, old)
	for key, shard := range shards {
		sums[path.Base(key)] = shard.sum()
	}
	maps.DeleteFunc(sums, func(_ string, sum Figures) bool { return sum == Figures{} })
	return sums, err
}

// loadShards reads each of the given shards once, and returns them by key.
func (m *Meter) loadShards(ctx context.Context, shardKeys []string) (map[string]entries, error) {
	distinct := slices.Compact(slices.Sorted(slices.Values(shardKeys)))
	loaded, err := parallel.Map(ctx, store.Parallel, distinct, func(ctx context.Context, key string) (entries, error) {
		return loadRecord[entries](ctx, m, key)
	})
	shards := map[string]entries{}
	for i, key := range distinct {
		shards[key] = loaded[i]
	}
	return shards, err
}

// updateTotal makes an owner's record agree with some of its shards. seen has their sums by key, as the caller left
// them. If the record differs, the shards are read again, since the caller may be the one who is out of date.
func (m *Meter) updateTotal(ctx context.Context, owner string, seen map[string]Figures) error {
	key := totalPrefix + owner
	sums, err := updateRecord(ctx, m.store, key, func(sums *total) (changed bool, err error) {
		var differing []string
		for shard, sum := range seen {
			if (*sums)[path.Base(shard)] != sum {
				differing = append(differing, shard)
			}
		}
		old := *sums
		if len(old) == 0 && len(differing) > 0 {
			*sums, err = m.sumAllShards(ctx, owner)
		} else {
			*sums, err = m.sumShards(ctx, old, differing)
		}
		return !maps.Equal(old, *sums), err
	})
	if err != nil {
		return err
	}
	return m.setListed(ctx, ownerList.key(owner), len(sums) > 0, func() (bool, error) {
		sums, err := loadRecord[total](ctx, m, key)
		return len(sums) > 0, err
	})
}

// trim leaves out the smallest deleted repositories, if the shard would otherwise be too large to store. Since a
// shard is chosen by name, that takes over a thousand deletions of one name within the retention period.
func (all entries) trim() {
	size := 0
	var deleted []manifest.RepoID
	for id, e := range all {
		size += maxEntrySize + len(e.Name)
		if e.Deleted {
			deleted = append(deleted, id)
		}
	}
	slices.SortFunc(deleted, func(a, b manifest.RepoID) int {
		return cmp.Or(cmp.Compare(all[a].Total(), all[b].Total()), a.Compare(b))
	})
	for _, id := range deleted {
		if size < store.MaxMutableSize {
			return
		}
		size -= maxEntrySize + len(all[id].Name)
		delete(all, id)
	}
}
