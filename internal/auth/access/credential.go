package access

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

const (
	maxGrants   = 64
	maxLineage  = 8
	maxUserSize = 100
	maxLifetime = 100 * 365 * 24 * time.Hour
	// idRandomSize is how many of an id's characters are random.
	idRandomSize = 12
)

// Credential is the user and the grants of a token or an SSH key. It never changes.
type Credential struct {
	ID     ID      `json:"id"`
	User   string  `json:"user"`
	Grants []Grant `json:"grants"`
	// MayIssue has the other users for whom the credential may make credentials.
	MayIssue []IssuePattern `json:"may_issue,omitempty"`
	// WildcardOrigin is a pattern, such as "agent-*": the Origin of the IssuePattern under which User was chosen.
	// It is empty unless this credential, or one of its makers, got its user's name through a wildcard.
	WildcardOrigin string `json:"named_by,omitempty"`
	// Makers are the credential that made this one, that credential's maker, and so on. Revoking any of
	// them revokes this one. The server's admin is not listed.
	Makers  []ID      `json:"makers,omitempty"`
	Created time.Time `json:"created"`
	// Expires is zero if the credential never expires. It is no later than that of any maker.
	Expires time.Time `json:"expires,omitzero"`
}

// ID names a credential, and is not secret. It has random characters and then, if the credential
// expires, its expiry as a Unix time in base 36. So a listing of the store shows which credentials have
// expired.
type ID string

func newID(expires time.Time) ID {
	return ID(strings.ToLower(rand.Text()[:idRandomSize]) + idSuffix(expires))
}

func idSuffix(expires time.Time) string {
	if expires.IsZero() {
		return ""
	}
	return strconv.FormatInt(expires.Unix()+1, 36)
}

func (id ID) valid() bool {
	return len(id) >= idRandomSize && len(id) <= 2*idRandomSize && strings.Trim(string(id), "abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

func (id ID) expiredAt(t time.Time) bool {
	second, err := strconv.ParseInt(string(id[min(len(id), idRandomSize):]), 36, 64)
	return err == nil && second <= t.Unix()
}

func (c *Credential) expired() bool { return !c.Expires.IsZero() && !time.Now().Before(c.Expires) }

// lineage returns the id of c, followed by the ids of its makers.
func (c *Credential) lineage() []ID { return append([]ID{c.ID}, c.Makers...) }

// root returns the last id of c's lineage: that of the credential that the server's admin made.
func (c *Credential) root() ID { return c.lineage()[len(c.Makers)] }

// revokedBy reports whether c or one of its makers is among the revoked ids.
func (c *Credential) revokedBy(revoked []ID) bool {
	return slices.ContainsFunc(revoked, func(id ID) bool { return id == c.ID || slices.Contains(c.Makers, id) })
}

// wellFormed reports whether derive could have made c.
func (c *Credential) wellFormed() bool {
	return !slices.ContainsFunc(c.lineage(), func(id ID) bool { return !id.valid() }) &&
		string(c.ID[idRandomSize:]) == idSuffix(c.Expires) &&
		!slices.ContainsFunc(c.Grants, func(g Grant) bool { return g.Level.rank() < 0 })
}

func (c *Credential) caller() Caller {
	return Caller{Actor: manifest.Actor{User: c.User, Credential: string(c.ID)}, credential: c}
}

// Request asks for a new credential.
type Request struct {
	// User defaults to the maker's user.
	User   string
	Grants []Grant
	// Lifetime, unless it is zero, limits how long the credential works. It never outlasts its maker.
	Lifetime time.Duration
	// MayIssue has patterns of the users for whom the new credential may make credentials.
	MayIssue []string
	// Repos gives the store's format and the repositories' rules. It may be nil if User and MayIssue are empty,
	// or if the server's admin asks without MayIssue.
	Repos *repo.Directory
}

// CheckUser fails unless user is a valid user name.
func CheckUser(user string) error {
	if user == "" || len(user) > maxUserSize || strings.ContainsFunc(user, func(r rune) bool { return !unicode.IsPrint(r) || r == ',' }) {
		return fault.Errorf(fault.BadRequest, "invalid credential: a user's name must have 1 to %d printable characters and no comma, but is %.120q", maxUserSize, user)
	}
	return nil
}

// derive returns a credential that can do no more than c, and for no longer. It does not read the store, so
// its result must still pass checkIssue.
func (c Caller) derive(r Request) (*Credential, error) {
	made := &Credential{User: cmp.Or(strings.TrimSpace(r.User), c.User), Grants: r.Grants, Created: time.Now().UTC()}
	if err := c.checkMayDerive(made); err != nil {
		return nil, err
	}
	var err error
	if made.WildcardOrigin, err = c.checkMayIssueFor(made.User); err != nil {
		return nil, err
	}
	if made.MayIssue, err = c.delegateIssuePatterns(r.MayIssue); err != nil {
		return nil, err
	}
	if r.Lifetime > 0 {
		made.Expires = made.Created.Add(min(r.Lifetime, maxLifetime))
	}
	if maker := c.credential; maker != nil {
		if made.Expires.IsZero() || !maker.Expires.IsZero() && maker.Expires.Before(made.Expires) {
			made.Expires = maker.Expires
		}
		made.Makers = maker.lineage()
	}
	made.ID = newID(made.Expires)
	return made, nil
}

func (c Caller) checkMayDerive(made *Credential) error {
	switch {
	case c.Anonymous():
		return ErrUnauthenticated
	case len(made.Grants) == 0 || len(made.Grants) > maxGrants:
		return fault.Errorf(fault.BadRequest, "invalid credential: it needs 1 to %d grants", maxGrants)
	case made.User != c.User && strings.Contains(made.User, "*"):
		return fault.Errorf(fault.BadRequest, `invalid credential: a credential is for one user, and %.120q is a pattern`, made.User)
	case c.Admin:
		return CheckUser(made.User)
	case len(c.credential.Makers)+1 >= maxLineage:
		return fmt.Errorf("%w: at most %d credentials may form a chain in which each made the next", ErrForbidden, maxLineage)
	}
	for _, wanted := range made.Grants {
		if !c.isGranted(wanted) {
			return fmt.Errorf("%w: %q is more than your own credential may do", ErrForbidden, wanted)
		}
	}
	return nil
}

// manages reports whether c may list and revoke other, which is so for c's own credential and its
// descendants.
func (c Caller) manages(other *Credential) bool {
	return c.Admin || c.credential != nil && slices.Contains(other.lineage(), c.credential.ID)
}
