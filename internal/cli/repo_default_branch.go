package cli

import (
	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/wire"
)

func repoDefaultBranchCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "default-branch OWNER/NAME [BRANCH]",
		Short:   "Show or set the branch that a clone checks out",
		Example: "  refkeeper repo default-branch team/app develop",
		Args:    takes(1, 2),
		RunE: onRepo(func(cmd *cobra.Command, r remote, branch []string) error {
			var request *wire.DefaultBranch
			if len(branch) > 0 {
				request = &wire.DefaultBranch{Branch: branch[0]}
			}
			return showOrSet(cmd, r, "/default-branch", request, func(now wire.Repository) string { return now.DefaultBranch })
		}),
	}
}
