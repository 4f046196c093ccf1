package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func grantCommand() *cobra.Command {
	cmd := group("grant", "Manage what users and teams may do, as the server admin", grantAddCommand(), grantRemoveCommand(), grantListCommand())
	addJSONFlag(cmd)
	return cmd
}

func describeHeldGrant(g api.HeldGrant) string {
	return listGrants([]api.Grant{{Repo: g.Repo, Access: g.Access, Ref: g.Ref}})
}

func grantAddCommand() *cobra.Command {
	var flags accessFlags
	cmd := &cobra.Command{
		Use:   "add user:NAME|team:NAME --repo GLOB --access read|write|admin",
		Short: "Give a user or a team access to repositories",
		Example: "  refkeeper grant add team:backend --repo 'acme/*' --access write\n" +
			"  refkeeper grant add user:ana --repo acme/site --access write --ref 'ana/*'",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			grants, err := flags.grants()
			if err != nil {
				return err
			}
			held, err := c.AddGrants(cmd.Context(), api.NewGrants{Holder: args[0], Grants: grants})
			return showResult(cmd, held.Grants, err, func(t *table) {
				for _, g := range held.Grants {
					t.linef("%s has %s", g.Holder, describeHeldGrant(g))
				}
			})
		}),
	}
	flags.add(cmd)
	return cmd
}

func grantRemoveCommand() *cobra.Command {
	var flags accessFlags
	cmd := &cobra.Command{
		Use:   "remove user:NAME|team:NAME --repo GLOB",
		Short: "Take away the grants that have a pattern of repositories, or only those with some --access or --ref",
		Example: "  refkeeper grant remove team:backend --repo 'acme/*'\n" +
			"  refkeeper grant remove user:ana --repo acme/site --access write --ref 'ana/*'",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			filters, err := flags.filters()
			if err != nil {
				return err
			}
			return removeEach(cmd, filters, func(g api.Grant) ([]api.HeldGrant, error) {
				removed, err := c.RemoveGrants(cmd.Context(), api.RemoveGrantsParams{Holder: args[0], Repo: g.Repo, Access: g.Access, Ref: g.Ref})
				return removed.Grants, err
			}, func(t *table, g api.HeldGrant) { t.linef("Took %s from %s", describeHeldGrant(g), g.Holder) })
		}),
	}
	flags.add(cmd)
	return cmd
}

func grantListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list [user:NAME|team:NAME]",
		Short:   "List the grants of all users and teams, or of one",
		Example: "  refkeeper grant list\n  refkeeper grant list team:backend",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			readPage := func(after string, limit int) ([]api.HeldGrant, string, error) {
				page, err := c.ListGrants(cmd.Context(), api.ListGrantsParams{Holder: argOrEmpty(args, 0), After: after, Limit: limit})
				return page.Grants, page.Next, err
			}
			return showList(cmd, readPage, []string{"HOLDER", "ACCESS", "REPOSITORIES", "REFS"}, func(g api.HeldGrant) []string {
				return []string{g.Holder, g.Access, g.Repo, cmp.Or(g.Ref, "-")}
			})
		}),
	}
}
