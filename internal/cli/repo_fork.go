package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func repoForkCommand() *cobra.Command {
	var request api.NewFork
	cmd := &cobra.Command{
		Use:   "fork SRC DST",
		Short: "Make an independent repository from another, without copying its packs",
		Example: "  refkeeper repo fork team/app agent-7/app --expires 1h\n" +
			"  refkeeper repo fork team/app team/app-before --at 41",

		ValidArgsFunction: completeRepository,
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, name []string) error {
			if cmd.Flags().Changed("at") && request.At == 0 {
				return errors.New(`--at needs a number from "repo log", which counts from 1`)
			}
			request.Name = name[0]
			fork, err := r.Fork(cmd.Context(), r.name, request)
			return showResult(cmd, fork, err, func(t *table) {
				t.linef("Forked %s to %s/%s.git", r.name, r.URL(), fork.Name)
				if !fork.ExpiresAt.IsZero() {
					t.linef("It will be deleted at %s.", localTime(fork.ExpiresAt))
				}
			})
		}),
	}
	cmd.Flags().Uint64Var(&request.At, "at", 0, "start from the refs as they were after this `SEQ` from \"repo log\"")
	cmd.Flags().StringVar(&request.Expires, "expires", "", "delete the fork after this `DURATION`, such as 1h or 7d")
	return cmd
}
