package access

import (
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// userPrefix begins the text of a Holder that is a user.
const userPrefix = "user:"

// cutPrefixFold is strings.CutPrefix in any letter case.
func cutPrefixFold(text, prefix string) (rest string, found bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return text, false
	}
	return text[len(prefix):], true
}

func isAdminName(user string) bool { return strings.EqualFold(user, adminUser) }

// parseName reads the name of one user or team, which kind says.
func parseName(kind, typed string) (string, error) {
	name := strings.TrimSpace(typed)
	isForbidden := func(r rune) bool { return !unicode.IsPrint(r) || r == ',' || r == '*' }
	if name == "" || len(name) > maxUserSize || !utf8.ValidString(name) || strings.ContainsFunc(name, isForbidden) {
		return "", fault.Errorf(fault.BadRequest, `a %s's name must have 1 to %d bytes of printable text, without "," or "*", but is %.120q`, kind, maxUserSize, name)
	}
	if !fitsInPath(name) {
		return "", fault.Errorf(fault.BadRequest, "a %s cannot be named %q", kind, name)
	}
	return name, nil
}

// fitsInPath reports whether a route can have the name in its path. Otherwise nobody could disable the user,
// or remove the team.
func fitsInPath(name string) bool {
	parts := strings.Split(name, "/")
	return name != "/" && !slices.Contains(parts, ".") && !slices.Contains(parts, "..")
}

// parseTeamName also accepts team:NAME, as rules and grants spell it.
func parseTeamName(typed string) (string, error) {
	name, _ := cutPrefixFold(strings.TrimSpace(typed), manifest.TeamPrefix)
	return parseName("team", name)
}

// parseUserName reads the name of a user who may have a record.
func parseUserName(typed string) (string, error) {
	name, err := parseName("user", typed)
	if err == nil && isAdminName(name) {
		return "", fault.Errorf(fault.BadRequest, "%s is the server's admin, who is not among the users, and cannot be added or disabled", name)
	}
	return name, err
}

// parseNewUserName also refuses the names that only credentials from an earlier release can have.
func parseNewUserName(typed string) (string, error) {
	name, err := parseUserName(typed)
	if err != nil {
		return "", err
	}
	if rest, found := cutPrefixFold(name, userPrefix); found {
		return "", fault.Errorf(fault.BadRequest, "give the user's name without %q, as in %q", userPrefix, rest)
	}
	return name, checkNotTeam(name)
}

// checkNotTeam refuses a user's name that would look like a team in rules and logs.
func checkNotTeam(user string) error {
	if _, found := cutPrefixFold(user, manifest.TeamPrefix); found {
		return fault.Errorf(fault.BadRequest, "a user's name cannot begin with %q, but is %.120q", manifest.TeamPrefix, user)
	}
	return nil
}

// ParseRuleEntry reads whom a rule names: a pattern of users, or "team:" and a pattern of teams.
func ParseRuleEntry(typed string) (string, error) {
	entry := strings.TrimSpace(typed)
	teams, namesTeams := cutPrefixFold(entry, manifest.TeamPrefix)
	if !namesTeams {
		return entry, CheckUser(entry)
	}
	teams = strings.TrimSpace(teams)
	if CheckUser(teams) != nil {
		return "", fault.Errorf(fault.BadRequest, "%q must be followed by a team's name, of 1 to %d printable characters and no comma, but the rule has %.120q", manifest.TeamPrefix, maxUserSize, entry)
	}
	return manifest.TeamPrefix + teams, nil
}

// Holder is the user or the team that has some grants.
type Holder struct {
	IsTeam bool
	Name   string
}

// ParseHolder reads user:NAME or team:NAME.
func ParseHolder(typed string) (h Holder, err error) {
	typed = strings.TrimSpace(typed)
	if name, found := cutPrefixFold(typed, userPrefix); found {
		h.Name, err = parseUserName(name)
		return h, err
	}
	name, found := cutPrefixFold(typed, manifest.TeamPrefix)
	if !found {
		return h, fault.Errorf(fault.BadRequest, "a grant is for user:NAME or team:NAME, not %.120q", typed)
	}
	h.IsTeam = true
	h.Name, err = parseName("team", name)
	return h, err
}

func (h Holder) String() string {
	if h.IsTeam {
		return manifest.TeamPrefix + h.Name
	}
	return userPrefix + h.Name
}

// keyPart encodes a name for use in a key. It keeps the order of names, since a hyphen sorts before every digit.
// The hyphen also keeps one part from being a prefix of another, at which MinIO ends a paged listing early.
func keyPart(name string) string { return hex.EncodeToString([]byte(name)) + "-" }

// nameInKey returns the name whose keyPart follows prefix in key, or "" if there is none.
func nameInKey(key, prefix string) string {
	part, _, _ := strings.Cut(strings.TrimPrefix(key, prefix), "-")
	name, err := hex.DecodeString(part)
	if err != nil {
		return ""
	}
	return string(name)
}
