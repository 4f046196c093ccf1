package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// matches reports whether an entry of a rule includes a user who is in some teams. An entry that names teams is
// never compared with the user's name, so no choice of name can pass for a team.
func matches(entry, user string, teams []string) bool {
	if pattern, namesTeams := strings.CutPrefix(entry, manifest.TeamPrefix); namesTeams {
		return slices.ContainsFunc(teams, func(team string) bool { return glob.Match(pattern, team) })
	}
	return glob.Match(entry, user)
}

// Allows reports whether a rule's allow list admits a caller. For userPattern, see access.Caller.UserPattern.
func Allows(rule manifest.Rule, userPattern string, teams []string) bool {
	return len(rule.Allow) == 0 || slices.ContainsFunc(rule.Allow, func(allowed string) bool { return matches(allowed, userPattern, teams) })
}

// ExplainWildcard returns a remark for a caller whom an allow list does not admit. It is empty unless the list
// matches the caller's name, so that the refusal would otherwise make no sense.
func ExplainWildcard(rule manifest.Rule, user, userPattern string) string {
	if !Allows(rule, user, nil) {
		return ""
	}
	return fmt.Sprintf(" (your name %s does not count, because it came through the wildcard of --may-issue %s)", user, userPattern)
}
