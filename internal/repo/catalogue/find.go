package catalogue

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Everything is the pattern that matches all names.
const Everything = "*/*"

// Selection says which repositories to look for. All its texts are in lower case.
type Selection struct {
	// Patterns select the names that match any of them. Public also selects the live repositories that are public.
	Patterns []string
	Public   bool
	// Prefix and Words narrow the selection to the names that begin with the one, and contain each of the others.
	Prefix string
	Words  []string
}

// Matches reports whether a name matches any of the patterns.
func (s Selection) Matches(name string) bool {
	return slices.ContainsFunc(s.Patterns, func(pattern string) bool { return glob.Match(pattern, name) })
}

// HasPrefixAndWords reports whether a name has the prefix and the words.
func (s Selection) HasPrefixAndWords(name string) bool {
	isAbsent := func(word string) bool { return !strings.Contains(name, word) }
	return strings.HasPrefix(name, s.Prefix) && !slices.ContainsFunc(s.Words, isAbsent)
}

func (s Selection) needsPublicSet() bool { return s.Public && !slices.Contains(s.Patterns, Everything) }

// rangeOf returns the prefix of the keys in a set that a pattern may match, unless it can match none.
func (s Selection) rangeOf(set Set, pattern string) (prefix string, ok bool) {
	literal, _, wild := strings.Cut(pattern, "*")
	if !wild {
		return set.from(literal) + nameEnd, s.HasPrefixAndWords(literal)
	}
	if strings.HasPrefix(literal, s.Prefix) {
		return set.from(literal), true
	}
	return set.from(s.Prefix), strings.HasPrefix(s.Prefix, literal)
}

// ranges returns the ranges of keys to read, by their sets.
func (s Selection) ranges(set Set) map[Set][]string {
	ranges := map[Set][]string{}
	for _, pattern := range s.Patterns {
		within := set
		// A pattern such as "*/app" has no useful prefix, so the live repositories also have a set for each NAME.
		if owner, part, _ := strings.Cut(pattern, "/"); set == Live && strings.Contains(owner, "*") && !strings.Contains(part, "*") {
			within = named(part)
		}
		if prefix, ok := s.rangeOf(within, pattern); ok {
			ranges[within] = append(ranges[within], prefix)
		}
	}
	if set == Live && s.needsPublicSet() {
		ranges[public] = []string{public.from(s.Prefix)}
	}
	return ranges
}

// Candidate is a name, and the repositories that may have it.
type Candidate struct {
	Name string
	IDs  []manifest.RepoID
}

// Find returns, in order, the first limit selected names that sort after the given text in any of the given sets.
// It returns fewer only if there are no more.
func Find(ctx context.Context, s store.Immutable, selection Selection, after string, limit int, sets ...Set) ([]Candidate, error) {
	accept := func(e Entry) bool {
		return e.Name > after && selection.HasPrefixAndWords(e.Name) && (e.Set == public || selection.Matches(e.Name))
	}
	type task struct {
		set    Set
		ranges []string
	}
	var tasks []task
	for _, set := range sets {
		for within, ranges := range selection.ranges(set) {
			tasks = append(tasks, task{within, ranges})
		}
	}
	found, err := parallel.Map(ctx, store.Parallel, tasks, func(ctx context.Context, t task) ([]Entry, error) {
		names := scan{store: s, set: t.set, accept: accept, group: byName, limit: limit, position: t.set.past(after)}
		err := names.readRanges(ctx, t.ranges)
		return names.found, err
	})
	if err != nil {
		return nil, err
	}
	candidates := groupByName(slices.Concat(found...))
	return candidates[:min(len(candidates), limit)], nil
}

// maxCursor is more than the length of any name.
const maxCursor = 210

// CleanCursor cuts a client's text to a length, and to characters, that any store accepts in a request.
func CleanCursor(text string) string {
	text = text[:min(len(text), maxCursor)]
	if end := strings.IndexFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }); end >= 0 {
		return text[:end]
	}
	return text
}

// past returns a text that sorts before the keys of the names that sort after the given text, and after the keys of
// a name that equals it.
func (s Set) past(text string) string { return s.from(CleanCursor(text)) + pastNameEnd }

func groupByName(entries []Entry) (candidates []Candidate) {
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(strings.Compare(a.Name, b.Name), a.ID.Compare(b.ID)) })
	for _, e := range entries {
		if len(candidates) == 0 || candidates[len(candidates)-1].Name != e.Name {
			candidates = append(candidates, Candidate{Name: e.Name})
		}
		if last := &candidates[len(candidates)-1]; !slices.Contains(last.IDs, e.ID) {
			last.IDs = append(last.IDs, e.ID)
		}
	}
	return candidates
}
