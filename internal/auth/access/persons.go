package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	maxPersonPartSize = 1000
	// maxWishedNameSize leaves room for the suffix of a name that is taken.
	maxWishedNameSize = 80
)

// Person is someone who signs in by OIDC.
type Person struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
}

func (p Person) check() error {
	for _, part := range []string{p.Issuer, p.Subject} {
		if part == "" || len(part) > maxPersonPartSize || !utf8.ValidString(part) || strings.ContainsFunc(part, unicode.IsControl) {
			return fault.Errorf(fault.BadRequest, "a person needs both an issuer and a subject, each of 1 to %d bytes of printable text", maxPersonPartSize)
		}
	}
	return nil
}

// clean reads a person as the server's admin types it. A sign-in gives the issuer without a final slash.
func (p Person) clean() (Person, error) {
	p = Person{strings.TrimSuffix(strings.TrimSpace(p.Issuer), "/"), strings.TrimSpace(p.Subject)}
	return p, p.check()
}

func (p Person) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(p.Issuer+"\n"+p.Subject)))
}

// personLink is the record that leads from a person to their user.
type personLink struct {
	User string `json:"user,omitempty"`
}

func (c *Credentials) linkOf(p Person) Watched[personLink] {
	return Watch[personLink](c, keys.LinkPrefix+p.digest())
}

// mayBeLinkedTo reports whether a link of p to u holds. A user whose record was repaired has no person, and keeps the
// link, so that a person who was disabled cannot start afresh.
func (u User) mayBeLinkedTo(p Person) bool {
	return u.exists() && (u.Person == p || u.Person == Person{})
}

// unlink takes from u all that came from its person.
func (u *User) unlink() {
	u.Person = Person{}
	u.SessionEpoch = newStamp()
	u.setProvidedTeams(nil)
}

// link makes person sign in as u, which the draft is editing, and ends the earlier links of both.
func (c *Credentials) link(ctx context.Context, d *draft, u *User, person Person) error {
	if person == (Person{}) {
		return nil
	}
	if !u.mayBeLinkedTo(person) {
		err := c.linkOf(u.Person).edit(ctx, d, func(link *personLink) error {
			if link.User == u.Name {
				link.User = ""
			}
			return nil
		})
		if err != nil {
			return err
		}
		u.unlink()
	}
	u.Person = person
	return c.linkOf(person).edit(ctx, d, func(link *personLink) error {
		earlier := link.User
		link.User = u.Name
		if earlier == "" || earlier == u.Name {
			return nil
		}
		return c.user(earlier).edit(ctx, d, func(other *User) error {
			if other.mayBeLinkedTo(person) {
				other.unlink()
			}
			return nil
		})
	})
}

// SignIn returns the user of a person whom a provider has authenticated, and fails if that user is disabled. A new
// person gets a new user without grants, named wishedName if nobody uses that name. The groups replace the
// memberships that came from the provider.
func (c *Credentials) SignIn(ctx context.Context, person Person, wishedName string, groups []string) (User, error) {
	if err := person.check(); err != nil {
		return User{}, err
	}
	before, err := c.linkedUser(ctx, person)
	if err != nil {
		return User{}, err
	}
	if before.Disabled {
		return User{}, disabled(before.Name)
	}
	teams, err := c.teamsOfGroups(ctx, groups)
	if err != nil {
		return User{}, err
	}
	if before.Person == person && before.hasProvidedTeams(teams) {
		return before, nil
	}
	var after User
	changed, err := c.changes.commit(ctx, func(d *draft) error {
		return c.linkOf(person).edit(ctx, d, func(link *personLink) (err error) {
			if link.User, err = c.nameFor(ctx, person, link.User, wishedName); err != nil {
				return err
			}
			return c.user(link.User).edit(ctx, d, func(u *User) error {
				if u.Disabled {
					return disabled(u.Name)
				}
				if !u.exists() {
					*u = newUser(link.User)
				}
				u.Person = person
				u.setProvidedTeams(teams)
				after = *u
				return u.checkTeamCount()
			})
		})
	})
	by := Caller{Actor: manifest.Actor{User: after.Name, Credential: sessionCredential}}
	event := userEvent("user-add", by, after)
	if before.exists() {
		event.Action = "user-groups"
	}
	event.Details["teams"] = strings.Join(teamNames(teams), ", ")
	return after, c.recordGiving(ctx, changed, err, event)
}

// linkedUser returns the zero User for a new person.
func (c *Credentials) linkedUser(ctx context.Context, person Person) (User, error) {
	link, err := c.linkOf(person).Fresh(ctx)
	if err != nil || link.User == "" {
		return User{}, err
	}
	u, err := c.user(link.User).Get(ctx)
	if !u.mayBeLinkedTo(person) {
		return User{}, err
	}
	return u, err
}

func (u User) hasProvidedTeams(teams []Team) bool {
	provided := slices.DeleteFunc(slices.Clone(u.Memberships), func(m Membership) bool { return !m.ByProvider })
	return slices.EqualFunc(provided, teams, func(m Membership, t Team) bool { return m.TeamID == t.ID })
}

// nameFor returns the name of a person's user, or else a name that nobody uses. linked is what the person's link says.
func (c *Credentials) nameFor(ctx context.Context, person Person, linked, wished string) (string, error) {
	if linked != "" {
		if u, err := c.user(linked).read(ctx); err != nil || u.mayBeLinkedTo(person) {
			return linked, err
		}
	}
	wished = plainName(wished)
	for _, name := range []string{wished, wished + "-" + person.digest()[:6], wished + "-" + newStamp()} {
		u, err := c.user(name).read(ctx)
		switch {
		case err != nil || u.Person == person: // A backup may have the user and lack the link.
			return name, err
		case u.exists() || isAdminName(name):
			continue
		}
		if inUse, err := c.nameIsUsed(ctx, name); err != nil || !inUse {
			return name, err
		}
	}
	return "", errors.New("no free name was found for the new user")
}

// plainName turns the name that a provider suggests into a user's name. People can often choose the suggestion, so it
// keeps only characters that cannot make one name look like another.
func plainName(wished string) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || strings.ContainsRune("._@+", r) {
			return r
		}
		return '-'
	}, strings.ToLower(wished))
	name = name[:min(len(name), maxWishedNameSize)]
	return cmp.Or(strings.Trim(name, "-."), "user")
}

// teamsOfGroups returns the teams that have the names of groups, in order. It creates those that never existed. It
// leaves out a team that the server's admin removed, and a group whose name no team can have.
func (c *Credentials) teamsOfGroups(ctx context.Context, groups []string) ([]Team, error) {
	names := slices.DeleteFunc(slices.Clone(groups), func(group string) bool {
		name, err := parseTeamName(group)
		return err != nil || name != group
	})
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxMemberships {
		return nil, fault.Errorf(fault.Conflict, "refused: a user may be in %d teams, and the provider reports %d groups", maxMemberships, len(names))
	}
	get := func(ctx context.Context, name string) (Team, error) { return c.team(name).Get(ctx) }
	teams, err := parallel.Map(ctx, store.Parallel, names, get)
	if err != nil {
		return nil, err
	}
	var missing []string
	for i, t := range teams {
		if t.ID == "" {
			missing = append(missing, names[i])
		}
	}
	if err := inBatches(missing, func(batch []string) error { return c.createTeams(ctx, batch) }); err != nil {
		return nil, err
	}
	teams, err = parallel.Map(ctx, store.Parallel, names, get)
	return slices.DeleteFunc(teams, func(t Team) bool { return !t.exists() }), err
}

func (c *Credentials) createTeams(ctx context.Context, names []string) error {
	changed, err := c.editEach(ctx, names, func(ctx context.Context, d *draft, name string) error {
		return c.team(name).edit(ctx, d, func(t *Team) error {
			if t.ID == "" {
				*t = Team{Name: name, ID: newStamp()}
			}
			return nil
		})
	})
	targets := manifest.TeamPrefix + strings.Join(names, ", "+manifest.TeamPrefix)
	event := auditlog.Event{Action: "team-create", Actor: manifest.Actor{Credential: sessionCredential}, Target: targets}
	return c.recordGiving(ctx, changed, err, event)
}

func teamNames(teams []Team) (names []string) {
	for _, t := range teams {
		names = append(names, t.Name)
	}
	return names
}
