package refname

import (
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/glob"
)

// Selection is the refs that a user means by a name or a pattern, full or short.
type Selection []string

// IsPattern reports whether text has a wildcard, which no ref's name has.
func IsPattern(text string) bool { return strings.ContainsAny(text, "*?[") }

// Select expands a name or a pattern as Candidates does, so a pattern without refs/ matches
// branches and tags. It refuses wildcards other than "*", which would match nothing.
func Select(text string) (Selection, error) {
	if !IsPattern(text) {
		return Candidates(text), nil
	}
	if _, err := ParsePattern(text); err != nil {
		return nil, err
	}
	text = Trim(text)
	if first, _, _ := strings.Cut(text, "/"); IsPattern(first) && text != "*" {
		return Selection{Branches + text, Tags + text}, nil // Under refs/, "t*" would be every tag.
	}
	return Candidates(text), nil
}

// Has reports whether the selection includes the ref with a full name.
func (s Selection) Has(ref string) bool {
	return slices.ContainsFunc(s, func(pattern string) bool { return glob.Match(pattern, ref) })
}

// DistinctPrefixes sorts prefixes, and leaves out each one that begins with another. Scans of the result
// yield each ref once, in order.
func DistinctPrefixes(prefixes []string) (distinct []string) {
	for _, prefix := range slices.Sorted(slices.Values(prefixes)) {
		if n := len(distinct); n == 0 || !strings.HasPrefix(prefix, distinct[n-1]) {
			distinct = append(distinct, prefix)
		}
	}
	return distinct
}
