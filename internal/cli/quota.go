package cli

import (
	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func quotaCommand() *cobra.Command {
	cmd := group("quota", "Limit what owners and repositories may store", quotaSetCommand(), quotaListCommand(), quotaRemoveCommand())
	addJSONFlag(cmd)
	return cmd
}

func quotaSetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "set OWNER[/NAME] SIZE",
		Short:   "Refuse pushes and uploads that would take an owner or a repository past a size; it deletes nothing",
		Example: "  refkeeper quota set team 50GiB\n  refkeeper quota set team/app 2GiB",
		Args:    argCount(2, 2),
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			quota, err := c.SetQuota(cmd.Context(), api.NewQuota{Name: args[0], Size: args[1]})
			return showResult(cmd, quota, err, func(t *table) {
				t.linef("%s may store %s.", quota.Name, formatSize(quota.Size))
				switch {
				case quota.Used > quota.Size:
					t.linef("It stores %s already, so it cannot grow. Nothing is deleted.", formatSize(quota.Used))
				case quota.Used > 0:
					t.linef("It stores %s now.", formatSize(quota.Used))
				}
			})
		}),
	}
}

func quotaListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the quotas",
		Example: "  refkeeper quota list",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, _ []string) error {
			readPage := func(after string, limit int) ([]api.Quota, string, error) {
				page, err := c.ListQuotas(cmd.Context(), api.ListQuotasParams{After: after, Limit: limit})
				return page.Quotas, page.Next, err
			}
			return showList(cmd, readPage, []string{"NAME", "QUOTA"}, func(q api.Quota) []string { return []string{q.Name, formatSize(q.Size)} })
		}),
	}
}

func quotaRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove OWNER[/NAME]",
		Short:   "Remove a quota",
		Example: "  refkeeper quota remove team/app",
		Args:    argCount(1, 1),
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			removed, err := c.RemoveQuota(cmd.Context(), api.RemoveQuotaParams{Name: args[0]})
			return showResult(cmd, removed, err, func(t *table) { t.linef("Removed the quota of %s on %s.", formatSize(removed.Size), removed.Name) })
		}),
	}
}
