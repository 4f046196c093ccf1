package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
)

// User is a user's record. A name may have credentials without one.
type User struct {
	Name     string    `json:"name"`
	Created  time.Time `json:"created"`
	Disabled bool      `json:"disabled,omitempty"`
	// Person, unless it is zero, is who signs in as this user.
	Person Person `json:"person,omitzero"`
	// SessionEpoch changes whenever the user is disabled, or stops being a person's. A session that began under
	// another epoch has ended.
	SessionEpoch string `json:"session_epoch"`
	Holding
	// Memberships are in order of team.
	Memberships []Membership `json:"memberships,omitempty"`
}

func newUser(name string) User {
	return User{Name: name, Created: time.Now().UTC(), SessionEpoch: newStamp()}
}

func (u User) exists() bool { return u.Name != "" }

func (u User) indexKeys() []string {
	all := u.holderKeys(Holder{Name: u.Name})
	for _, m := range u.Memberships {
		all = append(all, memberPrefix(m.TeamID)+keyPart(u.Name)+"/"+m.Stamp)
	}
	return all
}

func (c *Credentials) user(name string) Watched[User] {
	return Watch[User](c, keys.UserPrefix+keyPart(name))
}

func noSuchUser(name string) error {
	return fault.Errorf(fault.NotFound, `there is no user %q: the server's admin can add one with "refkeeper user add"`, name)
}

// editUser is Watched.edit for a user who must exist.
func (c *Credentials) editUser(ctx context.Context, d *draft, name string, change func(*User) error) error {
	return c.user(name).edit(ctx, d, func(u *User) error {
		if !u.exists() {
			return noSuchUser(name)
		}
		return change(u)
	})
}

// AddUser gives a name a record, without grants. If person is not zero, that person signs in as the user from
// now on, and the user may exist already.
func (c *Credentials) AddUser(ctx context.Context, by Caller, name string, person Person) (added User, err error) {
	if err := by.MayManageServer(); err != nil {
		return added, err
	}
	if name, err = parseNewUserName(name); err != nil {
		return added, err
	}
	if person != (Person{}) {
		if person, err = person.clean(); err != nil {
			return added, err
		}
	}
	changed, err := c.changes.commit(ctx, func(d *draft) error {
		return c.user(name).edit(ctx, d, func(u *User) error {
			switch {
			case !u.exists():
				*u = newUser(name)
			case person == Person{}:
				return fault.Errorf(fault.Exists, "the user %q exists already", name)
			}
			err := c.link(ctx, d, u, person)
			added = *u
			return err
		})
	})
	return added, c.recordGiving(ctx, changed, err, userEvent("user-add", by, added))
}

// EnsureUser adds a user unless it exists, so that nobody can take the name by signing in.
func (c *Credentials) EnsureUser(ctx context.Context, by Caller, name string) error {
	if isAdminName(name) { // Nobody can take that name either.
		return by.MayManageServer()
	}
	_, err := c.AddUser(ctx, by, name, Person{})
	if fault.Is(err, fault.Exists) {
		return nil
	}
	return err
}

func userEvent(action string, by Caller, u User) auditlog.Event {
	return auditlog.Event{
		Action: action, Actor: by.Actor, Users: []string{u.Name}, Target: Holder{Name: u.Name}.String(),
		Details: map[string]string{"issuer": u.Person.Issuer, "subject": u.Person.Subject},
	}
}

// DisableUser stops every credential and session under a name, and all that they made. The name needs a record or
// a credential, so that a misspelt one is an error.
func (c *Credentials) DisableUser(ctx context.Context, by Caller, name string) (disabled User, err error) {
	if err := by.MayManageServer(); err != nil {
		return disabled, err
	}
	if name, err = c.nameToDisable(ctx, name); err != nil {
		return disabled, err
	}
	changed, err := c.user(name).Update(ctx, func(u *User) error {
		if !u.exists() {
			*u = newUser(name)
		}
		if !u.Disabled {
			u.Disabled = true
			u.SessionEpoch = newStamp()
		}
		disabled = *u
		return nil
	})
	return disabled, c.recordTaking(ctx, changed, err, userEvent("user-disable", by, disabled))
}

func (c *Credentials) nameToDisable(ctx context.Context, typed string) (string, error) {
	name, err := parseUserName(typed)
	if err != nil {
		return "", err
	}
	if u, err := c.user(name).Fresh(ctx); err != nil || u.exists() {
		return name, err
	}
	inUse, err := c.UserHasCredentials(ctx, name)
	if err == nil && !inUse {
		err = fault.Errorf(fault.NotFound, "there is no user %q, and no token or key has that name", name)
	}
	return name, err
}

// EnableUser lets a disabled user's tokens and keys work again.
func (c *Credentials) EnableUser(ctx context.Context, by Caller, name string) (enabled User, err error) {
	if err := by.MayManageServer(); err != nil {
		return enabled, err
	}
	if name, err = parseUserName(name); err != nil {
		return enabled, err
	}
	changed, err := c.changes.commit(ctx, func(d *draft) error {
		return c.editUser(ctx, d, name, func(u *User) error {
			u.Disabled = false
			enabled = *u
			return nil
		})
	})
	return enabled, c.recordGiving(ctx, changed, err, userEvent("user-enable", by, enabled))
}

// User returns a user's record, and the teams that the user is in.
func (c *Credentials) User(ctx context.Context, by Caller, name string) (u User, teams []Team, err error) {
	if err := by.MayManageServer(); err != nil {
		return u, nil, err
	}
	if name, err = parseUserName(name); err != nil {
		return u, nil, err
	}
	recent, err := c.revocations.recent.fresh(ctx)
	if err != nil {
		return u, nil, err
	}
	if u, err = c.user(name).at(ctx, recent); err != nil {
		return u, nil, err
	}
	if !u.exists() {
		return u, nil, noSuchUser(name)
	}
	teams, err = c.teamsOf(ctx, recent, u)
	return u, teams, err
}

// Users returns a page of users in order of name. If more may follow, it returns next, which the caller passes as
// after. A user whose record is damaged is refused, and so is listed as disabled.
func (c *Credentials) Users(ctx context.Context, by Caller, after string, limit int) (page []User, next string, err error) {
	if err := c.beginList(ctx, by); err != nil {
		return nil, "", err
	}
	limit = min(limit, store.MaxPage)
	listed, err := c.store.KeysPage(ctx, keys.UserPrefix, keyAfter(keys.UserPrefix, after), limit)
	if err != nil {
		return nil, "", err
	}
	if len(listed) == limit {
		next = nameInKey(listed[limit-1], keys.UserPrefix)
	}
	page, err = parallel.Map(ctx, store.Parallel, listed, func(ctx context.Context, key string) (User, error) {
		u, err := Watch[User](c, key).read(ctx)
		if errors.Is(err, store.ErrCorrupt) {
			return User{Name: nameInKey(key, keys.UserPrefix), Disabled: true}, nil
		}
		return u, err
	})
	if err != nil {
		return nil, "", fmt.Errorf("list the users: %w", err)
	}
	return slices.DeleteFunc(page, func(u User) bool { return !u.exists() }), next, nil
}
