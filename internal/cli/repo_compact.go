package cli

import (
	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/base/units"
)

func repoCompactCommand() *cobra.Command {
	var request api.Compact
	cmd := &cobra.Command{
		Use:     "compact OWNER/NAME",
		Short:   "Merge a repository's packs now",
		Example: "  refkeeper repo compact team/app --full",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, _ []string) error {
			done, err := r.Compact(cmd.Context(), r.name, request)
			return showResult(cmd, done, err, func(t *table) {
				t.linef("%s: %s of %s, was %s of %s", done.After.Name,
					units.Count(done.After.Packs, "pack"), formatSize(done.After.Size), units.Count(done.Before.Packs, "pack"), formatSize(done.Before.Size))
			})
		}),
	}
	cmd.Flags().BoolVar(&request.Full, "full", false, "repack everything, and drop unreachable objects")
	return cmd
}
