package access

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	maxMemberships = 256
	// recordsPerChange is how many users or teams one change edits, if they fit.
	recordsPerChange = 64
)

// Membership puts a user in a team. It has one source or both: the server's admin, and the provider at which the
// user signs in.
type Membership struct {
	Team   string `json:"team"`
	TeamID string `json:"team_id"`
	// Stamp ends the membership's index key.
	Stamp      string `json:"stamp"`
	ByAdmin    bool   `json:"by_admin,omitempty"`
	ByProvider bool   `json:"by_provider,omitempty"`
}

func memberPrefix(teamID string) string { return keys.MemberIndexPrefix + teamID + "/" }

// join returns the user's membership of a team, which it adds if need be. The caller must give it a source.
func (u *User) join(t Team) *Membership {
	i, found := slices.BinarySearchFunc(u.Memberships, t.Name, func(m Membership, name string) int { return cmp.Compare(m.Team, name) })
	if !found {
		u.Memberships = slices.Insert(u.Memberships, i, Membership{})
	}
	if u.Memberships[i].TeamID != t.ID {
		u.Memberships[i] = Membership{Team: t.Name, TeamID: t.ID, Stamp: newStamp()}
	}
	return &u.Memberships[i]
}

// leave reports whether the user was in the team.
func (u *User) leave(t Team) bool {
	before := len(u.Memberships)
	u.Memberships = slices.DeleteFunc(u.Memberships, func(m Membership) bool { return m.TeamID == t.ID })
	return len(u.Memberships) < before
}

// setProvidedTeams replaces the memberships that came from the provider.
func (u *User) setProvidedTeams(teams []Team) {
	for i := range u.Memberships {
		u.Memberships[i].ByProvider = false
	}
	for _, t := range teams {
		u.join(t).ByProvider = true
	}
	u.Memberships = slices.DeleteFunc(u.Memberships, func(m Membership) bool { return !m.ByAdmin && !m.ByProvider })
}

func (u *User) checkTeamCount() error {
	if len(u.Memberships) > maxMemberships {
		return fault.Errorf(fault.Conflict, "refused: a user may be in %d teams, and %s would be in %d", maxMemberships, u.Name, len(u.Memberships))
	}
	return nil
}

// AddToTeam puts users in a team, which it creates if need be. It changes nothing unless all the users exist.
func (c *Credentials) AddToTeam(ctx context.Context, by Caller, name string, users []string) (team Team, err error) {
	if name, err = teamToManage(by, name); err != nil {
		return team, err
	}
	if users, err = c.existingUsers(ctx, users); err != nil {
		return team, err
	}
	created, err := c.team(name).Update(ctx, func(t *Team) error {
		if !t.exists() {
			*t = Team{Name: name, ID: newStamp()}
		}
		team = *t
		return nil
	})
	if err := c.recordGiving(ctx, created, err, teamEvent("team-create", by, name, nil)); err != nil {
		return team, err
	}
	return team, inBatches(users, func(batch []string) error {
		var joined sync.Map
		changed, err := c.editEach(ctx, batch, func(ctx context.Context, d *draft, user string) error {
			return c.editUser(ctx, d, user, func(u *User) error {
				m := u.join(team)
				joined.Store(user, !m.ByAdmin)
				m.ByAdmin = true
				return u.checkTeamCount()
			})
		})
		added := slices.DeleteFunc(slices.Clone(batch), func(user string) bool {
			isNew, _ := joined.Load(user)
			return isNew != true
		})
		return c.recordGiving(ctx, changed, err, teamEvent("team-add", by, name, added))
	})
}

// existingUsers returns the names in order and without repeats. It fails unless each has a record.
func (c *Credentials) existingUsers(ctx context.Context, typed []string) ([]string, error) {
	recent, err := c.revocations.recent.fresh(ctx)
	if err != nil {
		return nil, err
	}
	names, err := parallel.Map(ctx, store.Parallel, typed, func(ctx context.Context, text string) (string, error) {
		name, err := parseUserName(text)
		if err != nil {
			return "", err
		}
		u, err := c.user(name).at(ctx, recent)
		if err == nil && !u.exists() {
			err = noSuchUser(name)
		}
		return name, err
	})
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

// editEach makes one change out of an edit for each name.
func (c *Credentials) editEach(ctx context.Context, names []string, edit func(context.Context, *draft, string) error) (changed bool, err error) {
	return c.changes.commit(ctx, func(d *draft) error {
		return parallel.Each(ctx, store.Parallel, names, func(ctx context.Context, name string) error { return edit(ctx, d, name) })
	})
}

// inBatches calls commit with all the names, a batch at a time. It halves a batch whose change is too large.
func inBatches(names []string, commit func(batch []string) error) error {
	size := recordsPerChange
	for len(names) > 0 {
		batch := names[:min(size, len(names))]
		err := commit(batch)
		switch {
		case errors.Is(err, errChangeTooLarge) && len(batch) > 1:
			size = len(batch) / 2
		case err != nil:
			return err
		default:
			names = names[len(batch):]
		}
	}
	return nil
}

// RemoveMember takes a user out of a team. A membership that came from the provider returns at the user's next
// sign-in, if the provider still reports it.
func (c *Credentials) RemoveMember(ctx context.Context, by Caller, teamName, name string) (left User, err error) {
	team, err := c.findTeam(ctx, by, teamName)
	if err != nil {
		return left, err
	}
	if name, err = parseUserName(name); err != nil {
		return left, err
	}
	changed, err := c.changes.commit(ctx, func(d *draft) error {
		return c.editUser(ctx, d, name, func(u *User) error {
			if !u.leave(team) {
				return fault.Errorf(fault.NotFound, "%s is not in the team %q", name, team.Name)
			}
			left = *u
			return nil
		})
	})
	return left, c.recordTaking(ctx, changed, err, teamEvent("team-remove", by, team.Name, []string{name}))
}

// clearMembers takes a removed team out of its members' records.
func (c *Credentials) clearMembers(ctx context.Context, team Team) (hadMembers bool, _ error) {
	after := ""
	for {
		members, next, err := c.memberPage(ctx, team, after, store.MaxPage)
		if err != nil {
			return hadMembers, err
		}
		var names []string
		for _, u := range members {
			names = append(names, u.Name)
			hadMembers = true
		}
		err = inBatches(names, func(batch []string) error {
			_, err := c.editEach(ctx, batch, func(ctx context.Context, d *draft, name string) error {
				return c.editUser(ctx, d, name, func(u *User) error {
					u.leave(team)
					return nil
				})
			})
			return err
		})
		if err != nil || next == "" {
			return hadMembers, err
		}
		after = next
	}
}

// Members returns a page of a team's members in order of name. If more may follow, it returns next, which the
// caller passes as after.
func (c *Credentials) Members(ctx context.Context, by Caller, teamName, after string, limit int) (page []User, next string, err error) {
	if err := c.beginList(ctx, by); err != nil {
		return nil, "", err
	}
	team, err := c.findTeam(ctx, by, teamName)
	if err != nil {
		return nil, "", err
	}
	return c.memberPage(ctx, team, after, limit)
}

func (c *Credentials) memberPage(ctx context.Context, team Team, after string, limit int) (page []User, next string, err error) {
	prefix := memberPrefix(team.ID)
	read := func(ctx context.Context, name string) (User, error) { return c.user(name).read(ctx) }
	return indexPage(ctx, c.store, prefix, keyAfter(prefix, after), limit, read)
}
