package access

import (
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/glob"
)

const (
	maxIssuePatterns = 64
	// adminUser is the user name of the server's admin.
	adminUser = "admin"
)

// IssuePattern lets a token make credentials for other users.
type IssuePattern struct {
	// Users is the pattern of those users.
	Users string `json:"users"`
	// Origin is the --may-issue pattern that the server's admin gave to the first token in this chain of issuers.
	// Users is the same pattern, or a narrower one that an issuer chose. Only Origin decides whether a name came
	// through a wildcard. So an issuer for "*" gains nothing by making an issuer for just "ci".
	Origin string `json:"origin"`
}

// issueOrigin returns the narrowest Origin among those of c's patterns that cover a name or a pattern.
func (c Caller) issueOrigin(users string) (origin string, found bool) {
	if c.Admin {
		return users, true
	}
	for _, own := range c.credential.MayIssue {
		if glob.Match(own.Users, users) && (!found || glob.Match(origin, own.Origin)) {
			origin = own.Origin
			found = true
		}
	}
	return origin, found
}

// checkMayIssueFor fails unless c may make a credential for user. It returns that credential's WildcardOrigin.
func (c Caller) checkMayIssueFor(user string) (wildcardOrigin string, err error) {
	switch {
	case c.Admin:
		return "", nil
	case user == c.User:
		return c.credential.WildcardOrigin, nil
	case len(c.credential.MayIssue) == 0:
		return "", fmt.Errorf("%w: only the server's admin makes credentials for another user, unless it created your token with --may-issue", ErrForbidden)
	case isAdminName(user):
		return "", fmt.Errorf("%w: only the server's admin makes credentials for the user %s", ErrForbidden, user)
	}
	if err := CheckUser(user); err != nil {
		return "", err
	}
	origin, found := c.issueOrigin(user)
	switch {
	case !found:
		return "", fmt.Errorf("%w: your token may not issue credentials for %q: see its may-issue patterns in the list of tokens", ErrForbidden, user)
	case origin == user && !c.NamedByPattern():
		return "", nil
	}
	return origin, nil
}

// delegateIssuePatterns turns the --may-issue patterns that c asks for into those of the new token. Each must lie
// within one of c's own, and keeps the Origin of that one.
func (c Caller) delegateIssuePatterns(typed []string) (patterns []IssuePattern, err error) {
	if len(typed) > maxIssuePatterns {
		return nil, fault.Errorf(fault.BadRequest, "invalid credential: it may have at most %d may-issue patterns", maxIssuePatterns)
	}
	for _, users := range typed {
		users = strings.TrimSpace(users)
		if err := CheckUser(users); err != nil {
			return nil, fmt.Errorf("%w: give each may-issue pattern by itself", err)
		}
		if isAdminName(users) {
			return nil, fault.Errorf(fault.BadRequest, "invalid credential: no token may issue credentials for the user %s", users)
		}
		origin, found := c.issueOrigin(users)
		if !found {
			return nil, fmt.Errorf("%w: may-issue %q is more than your own credential may do", ErrForbidden, users)
		}
		if pattern := (IssuePattern{users, origin}); !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns, nil
}
