package access

import (
	"context"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/store"
)

// beginList checks that a caller may list people, and brings their records and index keys up to date.
func (c *Credentials) beginList(ctx context.Context, by Caller) error {
	if err := by.MayManageServer(); err != nil {
		return err
	}
	return c.changes.settle(ctx)
}

// keyAfter returns text that sorts after all the keys of a name under prefix, and before those of the next name.
func keyAfter(prefix, name string) string {
	if name == "" {
		return ""
	}
	part := keyPart(name[:min(len(name), len(userPrefix)+maxUserSize)])
	return prefix + strings.TrimSuffix(part, "-") + "."
}

// indexPage returns the records that a page of index keys leads to. Each key is prefix, the keyPart of a name, a
// slash and a stamp. The page begins after the text after, and next is its last name if more may follow.
//
// It leaves out unusable records, which give no access. It deletes stale keys, so that only one list pays for them.
func indexPage[T listable](
	ctx context.Context, s store.Store, prefix, after string, limit int, read func(ctx context.Context, name string) (T, error),
) (page []T, next string, err error) {
	limit = min(limit, store.MaxPage)
	entries, err := s.ListPage(ctx, prefix, after, limit)
	if err != nil {
		return nil, "", err
	}
	var names []string
	listedKeys := map[string][]string{}
	for _, entry := range entries {
		name := nameInKey(entry.Key, prefix)
		names = append(names, name)
		listedKeys[name] = append(listedKeys[name], entry.Key)
	}
	if len(names) == limit {
		next = names[limit-1]
	}
	found, err := parallel.Map(ctx, store.Parallel, without(slices.Compact(names), []string{""}), func(ctx context.Context, name string) ([]T, error) {
		value, err := read(ctx, name)
		if isUnusable(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		current := value.indexKeys()
		for _, stale := range without(listedKeys[name], current) {
			_ = s.Delete(ctx, stale) // The next list tries again.
		}
		if !slices.ContainsFunc(current, func(key string) bool { return nameInKey(key, prefix) == name }) {
			return nil, nil
		}
		return []T{value}, nil
	})
	return slices.Concat(found...), next, err
}
