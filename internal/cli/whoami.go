package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func whoamiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "whoami",
		Short:   "Show the server that the commands use, who you are there, and what you may do",
		Example: "  refkeeper whoami\n  refkeeper whoami --json",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, _ []string) error {
			caller, err := c.GetCaller(cmd.Context())
			result := struct {
				Server string `json:"server"`
				api.Caller
			}{c.URL(), caller}
			return showResult(cmd, result, err, func(t *table) {
				t.row("User:", caller.User)
				t.row("Server:", c.URL())
				if len(caller.Teams) > 0 {
					t.row("Teams:", strings.Join(caller.Teams, ", "))
				}
				t.row("Access:", describeAccess(caller))
				t.row("Token:", caller.Credential)
				t.row("Expires:", describeExpiry(caller.ExpiresAt))
			})
		}),
	}
	addJSONFlag(cmd)
	return cmd
}

func describeAccess(caller api.Caller) string {
	grants := cmp.Or(describeGrants(caller.Grants), "none")
	switch {
	case caller.Admin:
		return "everything, as the server's admin"
	case caller.FollowsUser:
		return "whatever the user is granted, now " + grants
	}
	return grants
}
