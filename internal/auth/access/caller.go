package access

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// ErrForbidden means that a caller may not do what it asked.
var ErrForbidden = fault.New(fault.Forbidden, "permission denied")

// Caller is who made a request. The zero Caller is anonymous.
type Caller struct {
	manifest.Actor
	// Admin is set for the server's admin, who may do anything.
	Admin bool

	credential *Credential // It is nil for the admin, and for an anonymous caller.
	// grants and teams are those that the caller had when it was authenticated.
	grants []Grant
	teams  []string
}

// Grants returns what c may do, which the caller must not modify. It is nil for the server's admin.
func (c Caller) Grants() []Grant { return c.grants }

// Teams returns the teams of c's user, in order. There are none if c is NamedByPattern.
func (c Caller) Teams() []string { return c.teams }

// FollowsUser reports whether c may do whatever its user may do at the time.
func (c Caller) FollowsUser() bool { return c.credential != nil && c.credential.FollowsUser() }

// OwnGrants returns the grants of a Request for a credential that may do what c may. They are nil if c follows its
// user, and admin access to every repository for the server's admin.
func (c Caller) OwnGrants() []Grant {
	switch {
	case c.Admin:
		return []Grant{{Repo: "*/*", Level: Administer}}
	case c.FollowsUser():
		return nil
	}
	return c.grants
}

// Anonymous reports whether the request came without a credential.
func (c Caller) Anonymous() bool { return !c.Admin && c.credential == nil }

// NamedByPattern reports whether c got its user's name through a wildcard of an issuer's patterns, directly
// or through its makers. Such a name must not count where a rule names a user.
func (c Caller) NamedByPattern() bool {
	return c.credential != nil && c.credential.WildcardOrigin != ""
}

// UserPattern returns a pattern of all the names that c's issuer could have given it, which is just c's user
// unless c is NamedByPattern. An allow list admits c only if one of its patterns matches this one, since
// otherwise an issuer could gain access by choosing a name.
func (c Caller) UserPattern() string {
	if c.NamedByPattern() {
		return c.credential.WildcardOrigin
	}
	return c.User
}

// Identity returns c's user, as the owner of something. If c is NamedByPattern, a comma and the id of the credential
// that the server's admin made follow, so that an issuer gains nothing by choosing the name of another's user.
func (c Caller) Identity() string {
	if c.NamedByPattern() {
		return c.User + "," + string(c.credential.root())
	}
	return c.User
}

// UserOf returns the user's name within an Identity.
func UserOf(identity string) string {
	user, _, _ := strings.Cut(identity, ",")
	return user
}

// Expires returns when c's credential stops working, or zero if it never does.
func (c Caller) Expires() time.Time {
	if c.credential == nil {
		return time.Time{}
	}
	return c.credential.Expires
}

// Lineage returns the id of c's credential, followed by the ids of its makers.
func (c Caller) Lineage() []string {
	if c.credential == nil {
		return []string{c.Credential}
	}
	var ids []string
	for _, id := range c.credential.lineage() {
		ids = append(ids, string(id))
	}
	return ids
}

func (c Caller) hasGrant(match func(Grant) bool) bool {
	return c.Admin || slices.ContainsFunc(c.grants, match)
}

func (c Caller) isGranted(wanted Grant) bool {
	return c.hasGrant(func(g Grant) bool { return g.covers(wanted) })
}

// Has reports whether c has a level of access to a repository, for at least some of its refs.
func (c Caller) Has(level Level, name repo.Name) bool {
	return c.hasGrant(func(g Grant) bool { return g.Level.rank() >= level.rank() && glob.Match(g.Repo, lowerName(name)) })
}

func lowerName(name repo.Name) string { return strings.ToLower(name.String()) }

// MayChange fails unless c may change ref. Given AllRefs, it fails unless c may change every ref.
func (c Caller) MayChange(name repo.Name, ref string) error {
	if !c.isGranted(Grant{lowerName(name), Write, ref}) {
		return fmt.Errorf("%w: this credential has no write access to %.200q in %s", ErrForbidden, ref, name)
	}
	return nil
}

// MayManageServer fails unless c is the server's admin.
func (c Caller) MayManageServer() error {
	switch {
	case c.Admin:
		return nil
	case c.Anonymous():
		return ErrUnauthenticated
	}
	return fmt.Errorf("%w: this needs the server's admin token", ErrForbidden)
}
