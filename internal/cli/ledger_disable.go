package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/ledger/protocol"
	"github.com/refkeeper/refkeeper/internal/store/tiered"
	"github.com/refkeeper/refkeeper/internal/units"
)

func ledgerDisableCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "disable",
		Short: "Drain the tier's log, and hand the bucket back",
		Long: "Drain the tier's log, and hand the bucket back. Nothing is lost.\n\n" +
			"Running nodes go on with the bucket alone. A node that starts with --ledger turns the tier on again.",
		Example: "  refkeeper ledger disable --store s3://bucket/git",
		Args:    takes(0, 0),
		RunE: asAdmin(func(cmd *cobra.Command, a tiered.Admin, _ []string) error {
			untagged, err := a.Disable(cmd.Context())
			if _, stalled := errors.AsType[*protocol.StalledError](err); stalled {
				return fmt.Errorf(`%w (if they are gone for good, see "refkeeper ledger abandon --help")`, err)
			}
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "The ledger tier is off, and the bucket holds everything. Untagged %s.\n", units.Count(untagged, "key"))
			}
			return err
		}),
	}
}
