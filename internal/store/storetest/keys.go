package storetest

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/refkeeper/refkeeper/internal/store"
)

// fill writes each key in both key spaces, with the key as its value.
func (s subject) fill(keys []string) {
	s.t.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for _, key := range keys {
		group.Go(func() error { return s.Create(s.t.Context(), key, store.Bytes([]byte(key))) })
		group.Go(func() error {
			_, err := s.Swap(s.t.Context(), key, store.Absent, []byte(key))
			return err
		})
	}
	s.expect("fill", group.Wait(), nil)
}

func prefixes(s subject) {
	keys := []string{"a/b/c", "a/b/d", "a/bc", "a/c", "ab", "b/a"}
	s.fill(keys)
	for prefix, want := range map[string][]string{
		"": keys, "a": keys[:5], "a/": keys[:4], "a/b": keys[:3], "a/b/": keys[:2], "a/b/c": keys[:1],
		"a/b/c/": nil, "A": nil, "c": nil,
	} {
		s.expectListings(prefix, want, want)
	}
}

// S3 lists a thousand keys at a time.
func longListings(s subject) {
	keys := make([]string, 1100)
	for i := range keys {
		keys[i] = fmt.Sprint("many/", i)
	}
	s.fill(keys)
	s.expectListings("many/", keys, keys)

	var ascending []string
	for entry, err := range store.Ascending(s.t.Context(), s, "many/", "") {
		s.expect("list in order", err, nil)
		ascending = append(ascending, entry.Key)
	}
	if !slices.Equal(ascending, slices.Sorted(slices.Values(keys))) {
		s.t.Errorf("Ascending yields %d keys, which are not all %d in order", len(ascending), len(keys))
	}

	// The runtime panics if an iterator goes on after a break.
	for range s.List(s.t.Context(), "") {
		break
	}
	for range s.Keys(s.t.Context(), "") {
		break
	}

	// A sweep deletes while it lists.
	for entry, err := range s.List(s.t.Context(), "many/") {
		s.expect("list", err, nil)
		s.expect("delete while listing", s.Delete(s.t.Context(), entry.Key), nil)
	}
	s.expectListings("", nil, keys)
}

// Keys are in byte order, in which a slash comes after a hyphen and a dot, and before a digit.
func pages(s subject) {
	keys := []string{"o", "p/A", "p/a-b/x", "p/a.b/x", "p/a/x", "p/a/y", "p/a0", "p/a_", "p/ab/x", "q"}
	s.fill(keys)
	for _, prefix := range []string{"", "p/", "p/a", "p/a/", "p/none"} {
		for _, after := range []string{"", "o", "p/", "p/a", "p/a-b/x", "p/a.b/z", "p/a/x", "p/a0", "q"} {
			const limit = 3
			want := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key <= after || !strings.HasPrefix(key, prefix) })
			want = want[:min(len(want), limit)]
			immutable, err := store.KeysOfPage(s.ListPage(s.t.Context(), prefix, after, limit))
			s.expect("list a page", err, nil)
			mutable, err := s.KeysPage(s.t.Context(), prefix, after, limit)
			s.expect("list a page of mutable keys", err, nil)
			if !slices.Equal(immutable, want) || !slices.Equal(mutable, want) {
				s.t.Errorf("the pages of %q after %q are %q and %q, want %q", prefix, after, immutable, mutable, want)
			}
		}
	}
}

func keySpacesAreSeparate(s subject) {
	s.create("immutable", []byte("one"))
	s.swap("mutable", store.Absent, []byte("two"))
	s.expectNoMutable("immutable")
	s.expectNoImmutable("mutable")

	s.create("both", []byte("three"))
	version := s.swap("both", store.Absent, []byte("four"))
	s.expectRange("both", store.Range{}, []byte("three"))
	s.expectListings("", []string{"immutable", "both"}, []string{"mutable", "both"})
	s.expect("delete", s.Delete(s.t.Context(), "both"), nil)
	s.expectValue("both", []byte("four"), version)
}

func unusualKeys(s subject) {
	longest := strings.Repeat(strings.Repeat("k", 99)+"/", 5) + strings.Repeat("k", store.MaxKeySize-500)
	keys := []string{"case", "CASE", ".github/x", "a..b", "-/_", longest}
	s.fill(keys)
	s.expectListings("", keys, keys)
	for _, key := range keys {
		s.expectRange(key, store.Range{}, []byte(key))
	}
}

// expectRefusals tries every operation that takes a key.
func (s subject) expectRefusals(ctx context.Context, key string, want error) {
	s.t.Helper()
	s.expect("create "+key, s.Create(ctx, key, store.Bytes([]byte("value"))), want)
	s.expect("delete "+key, s.Delete(ctx, key), want)
	_, err := s.Open(ctx, key, store.Range{})
	s.expect("open "+key, err, want)
	_, err = s.Load(ctx, key, store.Absent)
	s.expect("load "+key, err, want)
	_, err = s.Swap(ctx, key, store.Absent, []byte("value"))
	s.expect("swap "+key, err, want)
}

func badKeys(s subject) {
	tooLong := strings.Repeat("k", store.MaxKeySize+1)
	for _, key := range []string{"", "/", "/a", "a/", "a//b", ".", "..", "a/../b", "a b", "a\x00", `a\b`, "é", tooLong} {
		s.expectRefusals(s.t.Context(), key, store.ErrInvalid)
	}
	s.expectListings("", nil, nil)
}

func cancelledContext(s subject) {
	kept := []string{"kept"}
	s.fill(kept)
	ctx, cancel := context.WithCancel(s.t.Context())
	cancel()
	s.expectRefusals(ctx, "kept", context.Canceled)
	s.expectRefusals(ctx, "new", context.Canceled)
	s.expect("list", firstError(s.List(ctx, "")), context.Canceled)
	s.expect("keys", firstError(s.Keys(ctx, "")), context.Canceled)
	s.expect("scrub", s.Scrub(ctx), context.Canceled)
	_, err := s.Now(ctx)
	s.expect("now", err, context.Canceled)
	s.expectListings("", kept, kept)
}

func firstError[T any](items iter.Seq2[T, error]) error {
	for _, err := range items {
		if err != nil {
			return err
		}
	}
	return nil
}
