package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func repoForksCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "forks OWNER/NAME",
		Short:   "List the forks of a repository",
		Example: "  refkeeper repo forks team/app",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, _ []string) error {
			forks, _, err := readPages("", 0, func(after string, limit int) ([]api.Repository, string, error) {
				page, err := r.ListForks(cmd.Context(), r.name, api.ListForksParams{After: after, Limit: limit})
				return page.Forks, page.Next, err
			})
			slices.SortFunc(forks, func(a, b api.Repository) int {
				return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
			})
			return showResult(cmd, forks, err, func(t *table) { forkRows(t, forks) })
		}),
	}
}

func forkRows(t *table, forks []api.Repository) {
	t.row("NAME", "FORKED BY", "VISIBILITY", "EXPIRES")
	for _, fork := range forks {
		t.row(fork.Name, cmp.Or(fork.ForkedBy, "-"), fork.Visibility, describeExpiry(fork.ExpiresAt))
	}
}
