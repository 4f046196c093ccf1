package access

import (
	"context"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// A name can matter without a user's record or a live credential: a rule may trust it, or an issuer may make
// tokens for it. Each such name gets an empty key that is never deleted, so that no person gets it by signing in.

func usedNameKey(name string) string { return keys.UsedNamePrefix + keyPart(name) }

// MarkNamesInRules keeps the users whom rules name without a wildcard from being taken at a sign-in.
func (c *Credentials) MarkNamesInRules(ctx context.Context, rules []manifest.Rule) error {
	names := namedUsers(rules)
	for _, rule := range rules {
		names = append(names, rule.Allow...)
	}
	return c.markNamesUsed(ctx, names)
}

// markNamesOf marks the user of a new credential, and those for whom it may issue. It leaves out a name that
// came through a wildcard, which counts for nothing, and of which there may be any number.
func (c *Credentials) markNamesOf(ctx context.Context, maker Caller, made *Credential) error {
	var names []string
	if made.WildcardOrigin == "" && made.User != maker.User {
		names = append(names, made.User)
	}
	for _, pattern := range made.MayIssue {
		names = append(names, pattern.Origin)
	}
	return c.markNamesUsed(ctx, names)
}

// markNamesUsed skips patterns and teams, and every other text that no sign-in could choose.
func (c *Credentials) markNamesUsed(ctx context.Context, names []string) error {
	names = slices.DeleteFunc(names, func(name string) bool { return len(name) > maxUserSize || strings.ContainsAny(name, "*:") })
	for _, name := range names {
		if _, marked := c.usedNames.Get(name); marked {
			continue
		}
		if err := c.changes.createIndexKey(ctx, usedNameKey(name)); err != nil {
			return err
		}
		c.usedNames.Put(name, struct{}{})
	}
	return nil
}

// nameIsUsed also looks for live credentials, since the first release marks no names.
func (c *Credentials) nameIsUsed(ctx context.Context, name string) (bool, error) {
	if marked, err := c.revocations.hasMarker(ctx, usedNameKey(name)); marked || err != nil {
		return marked, err
	}
	return c.UserHasCredentials(ctx, name)
}
