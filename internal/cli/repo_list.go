package cli

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func repoListCommand() *cobra.Command {
	var deleted bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the repositories",
		Example: "  refkeeper repo list --json\n  refkeeper repo list --deleted",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, _ []string) error {
			readPage := func(after string, limit int) ([]api.Repository, string, error) {
				page, err := c.ListRepositories(cmd.Context(), api.ListRepositoriesParams{Deleted: deleted, After: after, Limit: limit})
				return page.Repositories, page.Next, err
			}
			if deleted {
				return showList(cmd, readPage, []string{"NAME", "DELETED", "BY", "PACKS", "UNDELETE WITH"}, deletedRepositoryCells)
			}
			return showList(cmd, readPage, []string{"NAME", "DEFAULT BRANCH", "FORMAT", "VISIBILITY", "SIZE"}, repositoryCells)
		}),
	}
	cmd.Flags().BoolVar(&deleted, "deleted", false, `list the deleted repositories that you can bring back with "repo undelete"`)
	return cmd
}

func repositoryCells(r api.Repository) []string {
	if r.Error != "" {
		return []string{r.Name, "-", "-", "-", r.Error}
	}
	return []string{r.Name, r.DefaultBranch, r.ObjectFormat, r.Visibility, sizeWithLFS(r)}
}

// sizeWithLFS says so if the server has not told the size of the repository's LFS objects.
func sizeWithLFS(r api.Repository) string {
	if r.LFSSize == nil {
		return formatSize(r.Size) + " without LFS"
	}
	return formatSize(r.Size + *r.LFSSize)
}

func deletedRepositoryCells(r api.Repository) []string {
	if r.Error != "" {
		return []string{r.Name, "-", "-", "-", r.Error}
	}
	return []string{r.Name, localTime(r.DeletedAt), cmp.Or(r.DeletedBy, "-"), formatSize(r.Size), "--skip " + strconv.Itoa(r.Skip)}
}
