package webhook

import (
	"context"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/record"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	// NewsKey counts the changes to each shard, so that an idle node reads one key.
	NewsKey = "webhooks/news"
	shards  = 32
	// maxInShard fits a mutable value, and makes 65,536 webhooks in a store.
	maxInShard = 2048
	maxInRepo  = 20
)

// entry says that a webhook exists.
type entry struct {
	Repo manifest.RepoID `json:"repo"`
	ID   string          `json:"id"`
}

func (e entry) key() string { return hookPrefix + e.ID }

type news [shards]uint64

// index lists the webhooks of the whole store, in shards by repository. Unlike a
// listing of their keys, it forgets those that were removed.
type index struct{ store store.Mutable }

func shardOf(id manifest.RepoID) int { return int(id[0]) % shards }

func shardKey(shard int) string { return fmt.Sprint("webhooks/index/", shard) }

func (x index) news(ctx context.Context) (news, error) {
	return record.Load[news](ctx, x.store, NewsKey)
}

func (x index) shard(ctx context.Context, shard int) ([]entry, error) {
	return record.Load[[]entry](ctx, x.store, shardKey(shard))
}

// of returns one repository's entries, oldest first.
func (x index) of(ctx context.Context, id manifest.RepoID) ([]entry, error) {
	entries, err := x.shard(ctx, shardOf(id))
	return within(entries, id), err
}

func within(entries []entry, id manifest.RepoID) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.Repo != id })
}

// room fails if a shard can take no further webhook of a repository.
func room(entries []entry, id manifest.RepoID) error {
	switch {
	case len(within(entries, id)) >= maxInRepo:
		return fmt.Errorf("%w: a repository may have %d", ErrTooMany, maxInRepo)
	case len(entries) >= maxInShard:
		return fmt.Errorf("%w: a store may have about %d", ErrTooMany, shards*maxInShard)
	}
	return nil
}

func (x index) add(ctx context.Context, e entry) error {
	var full error
	_, err := record.Update(ctx, x.store, shardKey(shardOf(e.Repo)), func(entries *[]entry) bool {
		if full = nil; slices.Contains(*entries, e) {
			return false
		}
		full, *entries = room(*entries, e.Repo), append(*entries, e)
		return full == nil
	})
	if err != nil {
		return err
	}
	if full != nil {
		return full
	}
	return x.announce(ctx, e)
}

func (x index) remove(ctx context.Context, e entry) error {
	_, err := record.Update(ctx, x.store, shardKey(shardOf(e.Repo)), func(entries *[]entry) bool {
		before := len(*entries)
		*entries = slices.DeleteFunc(*entries, func(listed entry) bool { return listed == e })
		return len(*entries) < before
	})
	if err != nil {
		return err
	}
	return x.announce(ctx, e)
}

// announce may count one change twice, which costs each node a read.
func (x index) announce(ctx context.Context, e entry) error {
	_, err := record.Update(ctx, x.store, NewsKey, func(n *news) bool {
		n[shardOf(e.Repo)]++
		return true
	})
	return err
}
