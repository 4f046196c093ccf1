package access

import (
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/repo"
)

// Narrow returns grants for exactly one level of one repository, with the limits on refs that c's
// credential has there. It returns none if c lacks the level.
func (c Caller) Narrow(name repo.Name, level Level) (grants []Grant) {
	for _, g := range c.grants {
		narrow := Grant{Repo: lowerName(name), Level: level}
		if level == Write {
			narrow.Ref = g.Ref
		}
		if g.Level.rank() >= level.rank() && glob.Match(g.Repo, narrow.Repo) && !slices.Contains(grants, narrow) {
			grants = append(grants, narrow)
		}
	}
	return grants
}

// WritableRefs returns the patterns of the refs that c may change in a repository. If c may change every ref,
// it returns no patterns and sets all.
func (c Caller) WritableRefs(name repo.Name) (patterns []string, all bool) {
	if c.isGranted(Grant{lowerName(name), Write, AllRefs}) {
		return nil, true
	}
	for _, g := range c.Narrow(name, Write) {
		patterns = append(patterns, g.Ref)
	}
	return patterns, false
}
