package cli

import (
	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func repoForkCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "fork SRC DST",
		Short:   "Make an independent repository from another, without copying its packs",
		Example: "  refkeeper repo fork team/app agent-7/app",

		ValidArgsFunction: completeRepository,
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, name []string) error {
			fork, err := r.Fork(cmd.Context(), r.name, api.NewFork{Name: name[0]})
			return showResult(cmd, fork, err, func(t *table) { t.linef("Forked %s to %s/%s.git", r.name, r.URL(), fork.Name) })
		}),
	}
}
