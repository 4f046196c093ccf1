package access

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/glob"
)

// jwtPattern finds a JWT by its header and its claims, which are JSON objects in base64 and so begin with "ey" or "ew".
// It also finds one that was truncated in an error message.
var jwtPattern = regexp.MustCompile(`e[yw][\w-]{14,}\.e[yw][\w-]{6,}(\.[\w-]*)?`)

// LooksLikeJWT reports whether text has the three parts of a signed JSON Web Token.
func LooksLikeJWT(text string) bool {
	text = strings.TrimSpace(text)
	return strings.Count(text, ".") == 2 && jwtPattern.FindString(text) == text
}

// redactJWTs hides every JWT in text.
func redactJWTs(text string) string {
	return jwtPattern.ReplaceAllString(text, "eyJ.REDACTED")
}

// Intersect returns grants that allow only what both lists allow. Two patterns count as overlapping only if
// one covers the other.
func Intersect(these, those []Grant) (both []Grant) {
	for _, a := range these {
		for _, b := range those {
			if g, ok := a.intersect(b); ok && !slices.Contains(both, g) {
				both = append(both, g)
			}
		}
	}
	return both
}

func (g Grant) intersect(other Grant) (both Grant, ok bool) {
	if both.Repo, ok = narrowerPattern(g.Repo, other.Repo); !ok {
		return both, false
	}
	both.Level = g.Level
	if other.Level.rank() < g.Level.rank() {
		both.Level = other.Level
	}
	if both.Level != Write {
		return both, true
	}
	ref, overlap := narrowerPattern(cmp.Or(g.Ref, AllRefs), cmp.Or(other.Ref, AllRefs))
	switch {
	case !overlap:
		both.Level = Read // Both still allow reading every ref.
	case ref != AllRefs:
		both.Ref = ref
	}
	return both, true
}

// narrowerPattern returns the one of two patterns that the other covers, if there is one.
func narrowerPattern(a, b string) (pattern string, ok bool) {
	if glob.Match(a, b) {
		return b, true
	}
	return a, glob.Match(b, a)
}
