package catalogue

import (
	"context"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	// minRangesPerCall is how many ranges one store call must cover for a scan to go on with one call at a time.
	minRangesPerCall = 8
	// minRangesAtOnce is the fewest ranges that a scan lists in parallel, if that many are left.
	minRangesAtOnce = 16
)

// scan collects entries of one set, in the order of their keys, until it has limit groups of them. It never
// splits a group.
type scan struct {
	store  store.Immutable
	set    Set
	accept func(Entry) bool
	// group returns what the entries of a group have in common.
	group func(Entry) string
	limit int
	// position is the text that the next key sorts after.
	position string

	found  []Entry
	groups int
	// full is set once nothing more is to be added to found.
	full bool
}

func byName(e Entry) string { return e.Name }
func byID(e Entry) string   { return e.ID.String() }

// readRanges reads the keys that begin with any of the given prefixes. Ranges that lie close together share a
// store call, and those that lie far apart are listed in parallel.
func (s *scan) readRanges(ctx context.Context, ranges []string) error {
	ranges = s.ahead(disjoint(ranges))
	for len(ranges) > 0 && !s.full {
		if len(ranges) > 1 {
			s.position = max(s.position, ranges[0])
			more, err := s.readPage(ctx, string(s.set))
			if err != nil || !more || s.full {
				return err
			}
			before := len(ranges)
			ranges = s.ahead(ranges)
			if before-len(ranges) >= minRangesPerCall {
				continue
			}
		}
		count := min(len(ranges), max(s.limit-s.groups, minRangesAtOnce), store.Parallel)
		if err := s.readInParallel(ctx, ranges[:count]); err != nil {
			return err
		}
		ranges = ranges[count:]
	}
	return nil
}

// disjoint sorts ranges, and drops those that lie within others.
func disjoint(ranges []string) (outer []string) {
	for _, prefix := range slices.Sorted(slices.Values(ranges)) {
		if len(outer) == 0 || !strings.HasPrefix(prefix, outer[len(outer)-1]) {
			outer = append(outer, prefix)
		}
	}
	return outer
}

// ahead drops the ranges that the scan has passed.
func (s *scan) ahead(ranges []string) []string {
	return slices.DeleteFunc(ranges, func(prefix string) bool { return prefix < s.position && !strings.HasPrefix(s.position, prefix) })
}

func (s *scan) readInParallel(ctx context.Context, ranges []string) error {
	size := min(s.limit-s.groups, store.MaxPage-1) + 1 // One more key shows where the last group ends.
	pages, err := parallel.Map(ctx, store.Parallel, ranges, func(ctx context.Context, prefix string) ([]store.Entry, error) {
		return s.store.ListPage(ctx, prefix, s.position, size)
	})
	if err != nil {
		return err
	}
	for i, page := range pages {
		s.take(page)
		for more := len(page) == size; more && !s.full; {
			more, err = s.readPage(ctx, ranges[i])
			if err != nil {
				return err
			}
		}
		if s.groups == s.limit {
			s.full = true
			break
		}
	}
	return nil
}

// readPage makes one store call, and reports whether more keys may begin with prefix.
func (s *scan) readPage(ctx context.Context, prefix string) (more bool, _ error) {
	page, err := s.store.ListPage(ctx, prefix, s.position, store.MaxPage)
	s.take(page)
	return len(page) == store.MaxPage, err
}

func (s *scan) take(page []store.Entry) {
	for _, stored := range page {
		s.position = stored.Key
		e, ok := parseEntry(stored.Key)
		if !ok {
			continue
		}
		startsGroup := len(s.found) == 0 || s.group(e) != s.group(s.found[len(s.found)-1])
		if startsGroup && s.groups == s.limit {
			s.full = true
			return
		}
		if !s.accept(e) {
			continue
		}
		s.found = append(s.found, e)
		if startsGroup {
			s.groups++
		}
	}
}
