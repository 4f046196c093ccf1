package api

import (
	"net/http"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
)

func getCaller(c *call) (api.Caller, error) {
	return api.Caller{
		User: c.Caller.User, Admin: c.Caller.Admin, Credential: c.Caller.Credential, Teams: append([]string{}, c.Caller.Teams()...),
		Grants: describeEach(c.Caller.Grants(), describeGrant), FollowsUser: c.Caller.FollowsUser(), ExpiresAt: c.Caller.Expires(),
	}, nil
}

func describeUser(u access.User) api.User {
	return api.User{
		Name: u.Name, Disabled: u.Disabled, Issuer: u.Person.Issuer, Subject: u.Person.Subject, CreatedAt: u.Created,
		Teams:  describeEach(u.Memberships, func(m access.Membership) string { return m.Team }),
		Grants: describeHeldGrants(access.Holder{Name: u.Name}, u.Grants),
	}
}

func (h *Handler) addUser(c *call, body api.NewUser) (api.User, error) {
	added, err := h.Credentials.AddUser(c.Ctx, c.Caller, body.Name, access.Person{Issuer: body.Issuer, Subject: body.Subject})
	c.status = http.StatusCreated
	return describeUser(added), err
}

func (h *Handler) listUsers(c *call) (api.Users, error) {
	users, next, err := h.Credentials.Users(c.Ctx, c.Caller, c.Query("after"), c.limit)
	return api.Users{Users: describeEach(users, describeUser), Next: next}, err
}

func (h *Handler) getUser(c *call) (api.User, error) {
	u, teams, err := h.Credentials.User(c.Ctx, c.Caller, c.Request.PathValue("user"))
	described := describeUser(u)
	described.Teams = describeEach(teams, func(t access.Team) string { return t.Name })
	for _, t := range teams {
		described.Grants = append(described.Grants, describeHeldGrants(access.Holder{IsTeam: true, Name: t.Name}, t.Grants)...)
	}
	return described, err
}

func (h *Handler) disableUser(c *call) (api.User, error) {
	u, err := h.Credentials.DisableUser(c.Ctx, c.Caller, c.Request.PathValue("user"))
	return describeUser(u), err
}

func (h *Handler) enableUser(c *call) (api.User, error) {
	u, err := h.Credentials.EnableUser(c.Ctx, c.Caller, c.Request.PathValue("user"))
	return describeUser(u), err
}

func describeTeam(t access.Team) api.Team {
	return api.Team{Name: t.Name, Grants: describeEach(t.Grants, describeGrant)}
}

func (h *Handler) addToTeam(c *call, body api.NewMembers) (api.Team, error) {
	team, err := h.Credentials.AddToTeam(c.Ctx, c.Caller, body.Name, body.Users)
	return describeTeam(team), err
}

func (h *Handler) listTeams(c *call) (api.Teams, error) {
	teams, next, err := h.Credentials.Teams(c.Ctx, c.Caller, c.Query("after"), c.limit)
	return api.Teams{Teams: describeEach(teams, describeTeam), Next: next}, err
}

func (h *Handler) removeTeam(c *call) (api.Team, error) {
	team, err := h.Credentials.RemoveTeam(c.Ctx, c.Caller, c.Request.PathValue("team"))
	return describeTeam(team), err
}

func (h *Handler) listMembers(c *call) (api.Users, error) {
	users, next, err := h.Credentials.Members(c.Ctx, c.Caller, c.Request.PathValue("team"), c.Query("after"), c.limit)
	return api.Users{Users: describeEach(users, describeUser), Next: next}, err
}

func (h *Handler) removeMember(c *call) (api.User, error) {
	u, err := h.Credentials.RemoveMember(c.Ctx, c.Caller, c.Request.PathValue("team"), c.Request.PathValue("user"))
	return describeUser(u), err
}
