package store

import (
	"context"
	"iter"
	"slices"
	"strings"
)

// MaxPage is the largest limit of ListPage and KeysPage. S3 returns that many keys for one request.
const MaxPage = 1000

// Ascending yields, in order, the immutable keys that begin with prefix and sort after the given key. It reads
// a page only when the loop reaches it, and ends at the first error.
func Ascending(ctx context.Context, s Immutable, prefix, after string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for last := after; ; {
			page, err := s.ListPage(ctx, prefix, last, MaxPage)
			if err != nil {
				yield(Entry{}, err)
				return
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
				last = entry.Key
			}
			if len(page) < MaxPage {
				return
			}
		}
	}
}

// SelectPage implements ListPage for a store that cannot list in order. It reads the whole listing.
func SelectPage(entries iter.Seq2[Entry, error], after string, limit int) ([]Entry, error) {
	var page []Entry
	for entry, err := range entries {
		if err != nil {
			return nil, err
		}
		if entry.Key > after {
			page = append(page, entry)
		}
		if len(page) >= 2*MaxPage {
			page = FirstEntries(page, limit)
		}
	}
	return FirstEntries(page, limit), nil
}

// SelectKeys is SelectPage for KeysPage.
func SelectKeys(keys iter.Seq2[string, error], after string, limit int) ([]string, error) {
	entries := func(yield func(Entry, error) bool) {
		keys(func(key string, err error) bool { return yield(Entry{Key: key}, err) })
	}
	return KeysOfPage(SelectPage(entries, after, limit))
}

// FirstEntries sorts entries by key, removes repeated keys, and returns up to limit of them.
func FirstEntries(entries []Entry, limit int) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	entries = slices.CompactFunc(entries, func(a, b Entry) bool { return a.Key == b.Key })
	return entries[:min(len(entries), limit)]
}

// KeysOfPage returns only the keys of a page, and its error.
func KeysOfPage(page []Entry, err error) ([]string, error) {
	var keys []string
	for _, entry := range page {
		keys = append(keys, entry.Key)
	}
	return keys, err
}

// TakePage returns the first items of a listing that is in order.
func TakePage[T any](items iter.Seq2[T, error], limit int) ([]T, error) {
	var page []T
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		page = append(page, item)
		if len(page) >= limit {
			break
		}
	}
	return page, nil
}
