package cli

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func teamCommand() *cobra.Command {
	cmd := group("team", "Manage teams, as the server admin", teamAddCommand(), teamRemoveCommand(), teamListCommand())
	addJSONFlag(cmd)
	return cmd
}

func teamAddCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "add TEAM [USER...]",
		Short:   "Put users in a team, and create the team if need be",
		Example: "  refkeeper team add backend ana bo",
		Args:    argCount(1, math.MaxInt),
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			team, err := c.AddToTeam(cmd.Context(), api.NewMembers{Name: args[0], Users: args[1:]})
			return showResult(cmd, team, err, func(t *table) {
				if len(args) == 1 {
					t.linef("The team %s is ready", team.Name)
				} else {
					t.linef("Added %s to the team %s", strings.Join(args[1:], ", "), team.Name)
				}
			})
		}),
	}
}

func teamRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove TEAM [USER...]",
		Short:   "Take users out of a team or, if none are named, remove the team and its grants",
		Example: "  refkeeper team remove backend bo\n  refkeeper team remove backend",
		Args:    argCount(1, math.MaxInt),
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			if len(args) > 1 {
				return removeEach(cmd, args[1:], func(name string) ([]api.User, error) {
					u, err := c.RemoveMember(cmd.Context(), args[0], name)
					return []api.User{u}, err
				}, func(t *table, u api.User) { t.linef("Took %s out of the team %s", u.Name, args[0]) })
			}
			team, err := c.RemoveTeam(cmd.Context(), args[0])
			return showResult(cmd, team, err, func(t *table) { t.linef("Removed the team %s, with its members and grants", team.Name) })
		}),
	}
}

// removeEach makes a request for each item, and prints what they removed. It goes on after a failure, so that one
// misspelt name does not leave the others their access.
func removeEach[Item, Removed any](cmd *cobra.Command, items []Item, remove func(Item) ([]Removed, error), printRow func(*table, Removed)) error {
	all := []Removed{}
	var failures []string
	for _, item := range items {
		removed, err := remove(item)
		switch {
		case err == nil:
			all = append(all, removed...)
		case len(items) == 1 || cmd.Context().Err() != nil:
			return err
		case !slices.Contains(failures, err.Error()):
			failures = append(failures, err.Error())
		}
	}
	err := show(cmd, all, func(t *table) {
		for _, removed := range all {
			printRow(t, removed)
		}
	})
	if len(failures) > 0 {
		return errors.New(strings.Join(failures, "; "))
	}
	return err
}

func teamListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list [TEAM]",
		Short:   "List the teams, or the members of one",
		Example: "  refkeeper team list\n  refkeeper team list backend",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			if len(args) == 1 {
				return showUsers(cmd, func(after string, limit int) (api.Users, error) {
					return c.ListMembers(cmd.Context(), args[0], api.ListMembersParams{After: after, Limit: limit})
				})
			}
			readPage := func(after string, limit int) ([]api.Team, string, error) {
				page, err := c.ListTeams(cmd.Context(), api.ListTeamsParams{After: after, Limit: limit})
				return page.Teams, page.Next, err
			}
			return showList(cmd, readPage, []string{"TEAM", "GRANTS"}, func(team api.Team) []string {
				return []string{team.Name, cmp.Or(listGrants(team.Grants), "-")}
			})
		}),
	}
}
