package gate

import (
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// Allows reports whether a rule's allow list admits a caller. For userPattern, see access.Caller.UserPattern.
func Allows(rule manifest.Rule, userPattern string) bool {
	return len(rule.Allow) == 0 || slices.ContainsFunc(rule.Allow, func(allowed string) bool { return glob.Match(allowed, userPattern) })
}

// ExplainWildcard returns a remark for a caller whom an allow list does not admit. It is empty unless the list
// matches the caller's name, so that the refusal would otherwise make no sense.
func ExplainWildcard(rule manifest.Rule, user, userPattern string) string {
	if !Allows(rule, user) {
		return ""
	}
	return fmt.Sprintf(" (your name %s does not count, because it came through the wildcard of --may-issue %s)", user, userPattern)
}
