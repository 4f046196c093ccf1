package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func storeUpgradeCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Raise a running server's store to the newest format",
		Long: "Raise the format of the store that the server uses. This cannot be undone.\n\n" +
			"First stop every node of an older release: it cannot read what the others write afterwards.\n" +
			"The others keep running, and add what the new format allows in the background.\n" +
			"Running the command again does no harm.",
		Example: "  refkeeper store upgrade\n  refkeeper store upgrade --yes",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, _ []string) error {
			if !yes {
				if err := confirmUpgrade(cmd, c); err != nil {
					return err
				}
			}
			done, err := c.UpgradeStore(cmd.Context(), api.Upgrade{})
			return showResult(cmd, done, err, func(t *table) {
				if done.From == done.To {
					t.linef("The store already has format %d.", done.To)
				} else {
					t.linef("Upgraded the store from format %d to format %d.", done.From, done.To)
				}
			})
		}),
	}
	addYesFlag(cmd, &yes)
	return cmd
}

// confirmUpgrade asks nothing if the store has the newest format already.
func confirmUpgrade(cmd *cobra.Command, c *api.Client) error {
	plan, err := c.UpgradeStore(cmd.Context(), api.Upgrade{DryRun: true})
	if err != nil || plan.From == plan.To {
		return err
	}
	question := fmt.Sprintf("Stop every node of an older release first, since it cannot read format %d. This cannot be undone.\n"+
		"Upgrade the store from format %d to format %[1]d?", plan.To, plan.From)
	return confirm(cmd, question, "the store was not upgraded")
}
