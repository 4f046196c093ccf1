package access

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
)

// Team is a team's record. Its members are in their own records, so a team may have any number.
type Team struct {
	Name string `json:"name"`
	// ID tells the team from an earlier one of that name, whose members it does not get.
	ID string `json:"id"`
	// Removed is set in the record of a removed team, since a mutable key cannot be deleted.
	Removed bool `json:"removed,omitempty"`
	Holding
}

func (t Team) exists() bool { return t.ID != "" && !t.Removed }

func (t Team) holder() Holder { return Holder{IsTeam: true, Name: t.Name} }

func (t Team) indexKeys() []string {
	if !t.exists() {
		return nil
	}
	return append(t.holderKeys(t.holder()), teamIndexPrefix(t.Name)+t.ID)
}

func teamIndexPrefix(name string) string { return keys.TeamIndexPrefix + keyPart(name) + "/" }

func (c *Credentials) team(name string) Watched[Team] {
	return Watch[Team](c, keys.TeamPrefix+keyPart(name))
}

func noSuchTeam(name string) error {
	return fault.Errorf(fault.NotFound, `there is no team %q: the server's admin can add one with "refkeeper team add"`, name)
}

// findTeam returns a team that exists, for a caller who may manage it.
func (c *Credentials) findTeam(ctx context.Context, by Caller, typed string) (Team, error) {
	name, err := teamToManage(by, typed)
	if err != nil {
		return Team{}, err
	}
	t, err := c.team(name).Fresh(ctx)
	if err == nil && !t.exists() {
		err = noSuchTeam(name)
	}
	return t, err
}

func teamToManage(by Caller, typed string) (name string, _ error) {
	if err := by.MayManageServer(); err != nil {
		return "", err
	}
	return parseTeamName(typed)
}

func teamEvent(action string, by Caller, team string, users []string) auditlog.Event {
	return auditlog.Event{Action: action, Actor: by.Actor, Users: users, Target: Holder{IsTeam: true, Name: team}.String()}
}

// teamsOf returns the teams that a user is in. It does not read the store if they are cached.
func (c *Credentials) teamsOf(ctx context.Context, recent *recentState, u User) (teams []Team, _ error) {
	records := make([]Watched[Team], len(u.Memberships))
	for i, m := range u.Memberships {
		records[i] = c.team(m.Team)
	}
	named, err := atEach(ctx, recent, records)
	if err != nil {
		return nil, fmt.Errorf("read the teams of %q: %w", u.Name, err)
	}
	for i, t := range named {
		if t.exists() && t.ID == u.Memberships[i].TeamID {
			teams = append(teams, t)
		}
	}
	return teams, nil
}

// RemoveTeam removes a team, and with it its grants and memberships. It then clears those from the records of
// its members, which a second call also does if the first was interrupted.
func (c *Credentials) RemoveTeam(ctx context.Context, by Caller, name string) (removed Team, err error) {
	if name, err = teamToManage(by, name); err != nil {
		return removed, err
	}
	changed, err := c.team(name).Update(ctx, func(t *Team) error {
		removed = *t
		if t.exists() {
			*t = Team{Name: name, ID: t.ID, Removed: true}
		}
		return nil
	})
	if err := c.recordTaking(ctx, changed, err, teamEvent("team-delete", by, name, nil)); err != nil {
		return removed, err
	}
	if removed.ID == "" {
		return removed, noSuchTeam(name)
	}
	hadMembers, err := c.clearMembers(ctx, removed)
	switch {
	case err != nil:
		return removed, unfinished(err)
	case !changed && !hadMembers:
		return removed, noSuchTeam(name)
	}
	return removed, nil
}

// Teams returns a page of teams in order of name. If more may follow, it returns next, which the caller passes
// as after.
func (c *Credentials) Teams(ctx context.Context, by Caller, after string, limit int) (page []Team, next string, err error) {
	if err := c.beginList(ctx, by); err != nil {
		return nil, "", err
	}
	read := func(ctx context.Context, name string) (Team, error) { return c.team(name).read(ctx) }
	return indexPage(ctx, c.store, keys.TeamIndexPrefix, keyAfter(keys.TeamIndexPrefix, after), limit, read)
}
