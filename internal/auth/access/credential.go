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
	// Follows, if it is set, is the user whose grants at the time limit the credential. Without Grants, the
	// credential has all of those. Its descendants follow the same user.
	Follows string `json:"follows,omitempty"`
	// MayIssue has the other users for whom the credential may make credentials.
	MayIssue []IssuePattern `json:"may_issue,omitempty"`
	// WildcardOrigin is a pattern, such as "agent-*": the Origin of the IssuePattern under which User was chosen.
	// It is empty unless this credential, or one of its makers, got its user's name through a wildcard.
	WildcardOrigin string `json:"named_by,omitempty"`
	// Makers are the credential that made this one, that credential's maker, and so on. Revoking any of
	// them revokes this one. The server's admin is not listed.
	Makers []ID `json:"makers,omitempty"`
	// MakerUsers are the makers' users, other than User. Disabling any of them stops this credential.
	MakerUsers []string `json:"maker_users,omitempty"`
	// Rotation is zero unless the credential is a token's successor.
	Rotation Rotation  `json:"rotation,omitzero"`
	Created  time.Time `json:"created"`
	// Expires is zero if the credential never expires. It is no later than that of any maker.
	Expires time.Time `json:"expires,omitzero"`

	origin origin
}

// origin says how a Caller was authenticated. Only a token or a key has a stored Credential.
type origin uint8

const (
	fromTokenOrKey origin = iota
	fromSession
	fromTrust
)

// FollowsUser reports whether c may do whatever its user may do at the time.
func (c *Credential) FollowsUser() bool { return c.Follows != "" && len(c.Grants) == 0 }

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

// lastWholeSecond returns the credential's expiry rounded down, or zero if it never expires.
func (id ID) lastWholeSecond() time.Time {
	second, err := strconv.ParseInt(string(id[min(len(id), idRandomSize):]), 36, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(second-1, 0).UTC()
}

func (id ID) expiredAt(t time.Time) bool {
	last := id.lastWholeSecond()
	return !last.IsZero() && last.Unix() < t.Unix()
}

func (c *Credential) expired() bool { return !c.Expires.IsZero() && !time.Now().Before(c.Expires) }

// lineage returns the id of c, followed by the ids of its makers.
func (c *Credential) lineage() []ID { return append([]ID{c.ID}, c.Makers...) }

// users returns c's user, followed by the other users of its makers.
func (c *Credential) users() []string { return append([]string{c.User}, c.MakerUsers...) }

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
		(c.Follows == "" || slices.Contains(c.users(), c.Follows)) &&
		(!c.FollowsUser() || c.Follows == c.User && c.WildcardOrigin == "") &&
		!slices.ContainsFunc(c.Grants, func(g Grant) bool { return g.Level.rank() < 0 })
}

// caller returns a Caller that lacks all that depends on users. Credentials.callerOf adds that.
func (c *Credential) caller() Caller {
	caller := Caller{Actor: manifest.Actor{User: c.User, Credential: string(c.ID)}, credential: c}
	if c.Follows == "" {
		caller.grants = c.Grants
	}
	return caller
}

// Request asks for a new credential.
type Request struct {
	// User defaults to the maker's user.
	User string
	// Grants are empty for a credential that follows its user.
	Grants []Grant
	// Lifetime, unless it is zero, limits how long the credential works. It never outlasts its maker.
	Lifetime time.Duration
	// MayIssue has patterns of the users for whom the new credential may make credentials.
	MayIssue []string
	// Repos gives the store's format and the repositories' rules. It may be nil if User and MayIssue are empty,
	// or if the server's admin asks without MayIssue.
	Repos *repo.Directory
	// Transient marks a short-lived token that the server makes for a client's own use. The audit log leaves it out.
	Transient bool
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
	if len(made.Grants) == 0 {
		made.Follows = made.User
	}
	if c.credential != nil {
		made.inherit(c.credential)
	}
	made.ID = newID(made.Expires)
	return made, nil
}

// inherit gives c the limits of its maker. A session passes on only its user, since what it makes must outlive it.
func (c *Credential) inherit(maker *Credential) {
	c.Follows = maker.Follows
	if maker.origin == fromSession {
		return
	}
	c.Expires = earlier(c.Expires, maker.Expires)
	c.Makers = maker.lineage()
	c.MakerUsers = without(maker.users(), []string{c.User})
}

// earlier returns the earlier of two expiries, of which zero means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (c Caller) checkMayDerive(made *Credential) error {
	switch {
	case c.Anonymous():
		return ErrUnauthenticated
	case c.credential != nil && c.credential.origin == fromTrust:
		return fmt.Errorf("%w: a JWT cannot make tokens or add keys", ErrForbidden)
	case len(made.Grants) > maxGrants:
		return fault.Errorf(fault.BadRequest, "invalid credential: it may have at most %d grants", maxGrants)
	case len(made.Grants) == 0 && c.Admin && isAdminName(made.User):
		return fault.New(fault.BadRequest, "invalid credential: it needs grants (--repo and --access), or a user whose grants it is to have (--user)")
	case len(made.Grants) == 0 && !c.Admin && (!c.FollowsUser() || made.User != c.User):
		return fmt.Errorf("%w: give the new credential grants (--repo and --access): only the server's admin, or a caller who has all of %.120q's access, can make one without", ErrForbidden, made.User)
	case made.User != c.User && checkNotTeam(made.User) != nil:
		return checkNotTeam(made.User)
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

// manages reports whether c may list and revoke other. That is so for c's own credential and its descendants
// and, if c follows its user, for every credential of that user.
func (c Caller) manages(other *Credential) bool {
	return c.Admin || c.isOrMade(other) || c.FollowsUser() && other.User == c.User && other.WildcardOrigin == ""
}

func (c Caller) isOrMade(other *Credential) bool {
	return c.credential != nil && c.credential.origin == fromTokenOrKey && slices.Contains(other.lineage(), c.credential.ID)
}
