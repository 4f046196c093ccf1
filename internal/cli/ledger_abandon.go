package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/store/tiered"
	"github.com/refkeeper/refkeeper/internal/units"
)

func ledgerAbandonCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "abandon",
		Short: "Give up the tier's log, and LOSE the pushes that the bucket lacks",
		Long: "Give up the tier's log, and LOSE the pushes that the bucket lacks, although they were told ok.\n\n" +
			"This is the way out when too many bookies are gone for good, or when the bucket was put back from a\n" +
			"snapshot. Stop the nodes first. In every other case, use \"refkeeper ledger disable\".",
		Example: "  refkeeper ledger abandon --store s3://bucket/git",
		Args:    takes(0, 0),
		RunE: asAdmin(func(cmd *cobra.Command, a tiered.Admin, _ []string) error {
			untagged, err := a.Abandon(cmd.Context())
			if errors.Is(err, tiered.ErrServing) {
				return fmt.Errorf(`%w: use "refkeeper ledger disable"`, err)
			}
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Abandoned the log: what was not drained is lost. The ledger tier is off. Untagged %s.\n", units.Count(untagged, "key"))
			}
			return err
		}),
	}
}
