package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func userCommand() *cobra.Command {
	cmd := group("user", "Manage users, as the server admin", userAddCommand(), userListCommand(), userShowCommand(), userDisableCommand(), userEnableCommand())
	addJSONFlag(cmd)
	return cmd
}

func userAddCommand() *cobra.Command {
	var request api.NewUser
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a user, who has no grants yet, or link a user to a person who signs in",
		Example: "  refkeeper user add ana\n" +
			"  refkeeper user add ana --issuer https://login.example.com --subject 00u1a2b3c4",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			request.Name = args[0]
			added, err := c.AddUser(cmd.Context(), request)
			return showResult(cmd, added, err, func(t *table) {
				if added.Subject == "" {
					t.linef("Added the user %s", added.Name)
				} else {
					t.linef("%s now signs in as %s", describePerson(added), added.Name)
				}
			})
		}),
	}
	cmd.Flags().StringVar(&request.Issuer, "issuer", "", "the `URL` of the OIDC provider at which the user signs in")
	cmd.Flags().StringVar(&request.Subject, "subject", "", "the user's `ID` at that provider, which is the claim sub")
	cmd.MarkFlagsRequiredTogether("issuer", "subject")
	return cmd
}

func describePerson(u api.User) string {
	if u.Subject == "" {
		return "-"
	}
	return u.Subject + " at " + u.Issuer
}

func describeUserState(u api.User) string {
	if u.Disabled {
		return "disabled"
	}
	return "enabled"
}

func describeTeams(teams []string) string { return cmp.Or(strings.Join(teams, ", "), "-") }

func showUsers(cmd *cobra.Command, readPage func(after string, limit int) (api.Users, error)) error {
	readUsers := func(after string, limit int) ([]api.User, string, error) {
		page, err := readPage(after, limit)
		return page.Users, page.Next, err
	}
	return showList(cmd, readUsers, []string{"USER", "STATE", "TEAMS", "SIGN-IN"}, func(u api.User) []string {
		return []string{u.Name, describeUserState(u), describeTeams(u.Teams), describePerson(u)}
	})
}

func userListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the users",
		Example: "  refkeeper user list --json",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, _ []string) error {
			return showUsers(cmd, func(after string, limit int) (api.Users, error) {
				return c.ListUsers(cmd.Context(), api.ListUsersParams{After: after, Limit: limit})
			})
		}),
	}
}

func userShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show NAME",
		Short:   "Show a user's teams, and every grant that the user has",
		Example: "  refkeeper user show ana",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			u, err := c.GetUser(cmd.Context(), args[0])
			return showResult(cmd, u, err, func(t *table) {
				t.row("User:", u.Name)
				t.row("State:", describeUserState(u))
				t.row("Added:", localTime(u.CreatedAt))
				t.row("Sign-in:", describePerson(u))
				t.row("Teams:", describeTeams(u.Teams))
				for _, g := range u.Grants {
					t.row("Grant:", describeHeldGrant(g)+", from "+g.Holder)
				}
			})
		}),
	}
}

func userDisableCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "disable NAME",
		Short:   "Stop every token, key and session of a user, and all that they made",
		Example: "  refkeeper user disable ana",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			u, err := c.DisableUser(cmd.Context(), args[0])
			return showResult(cmd, u, err, func(t *table) {
				t.linef("Disabled %s. Within 5 seconds, every node refuses that user's credentials and the credentials that those made.", u.Name)
				t.linef(`Webhooks that the user added stay active: look for webhook-add in "refkeeper audit --user NAME --limit 0".`)
			})
		}),
	}
}

func userEnableCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "enable NAME",
		Short:   "Let a disabled user's tokens and keys work again",
		Example: "  refkeeper user enable ana",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			u, err := c.EnableUser(cmd.Context(), args[0])
			return showResult(cmd, u, err, func(t *table) { t.linef("Enabled %s", u.Name) })
		}),
	}
}
