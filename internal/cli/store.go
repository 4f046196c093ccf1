package cli

import (
	"github.com/spf13/cobra"
)

func storeCommand() *cobra.Command {
	cmd := group("store", "Copy, back up, inspect and upgrade stores", storeCopyCommand(), storeInspectCommand(), storeUpgradeCommand())
	addJSONFlag(cmd)
	return cmd
}
