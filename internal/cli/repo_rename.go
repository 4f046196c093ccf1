package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func repoRenameCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rename OLD NEW",
		Short: "Give a repository another name or owner; its old URL keeps working",
		Example: "  refkeeper repo rename team/app team/shop\n" +
			"  refkeeper repo rename ana/tool platform/tool",

		ValidArgsFunction: completeRepository,
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, newName []string) error {
			renamed, err := r.RenameRepository(cmd.Context(), r.name, api.Rename{Name: newName[0]})
			return showResult(cmd, renamed, err, func(t *table) {
				t.linef("Renamed %s to %s/%s.git", r.name, r.URL(), renamed.Name)
				if !strings.EqualFold(r.name, renamed.Name) {
					t.linef("Access now follows the grants on %s. The old URL works until another repository takes its name.", renamed.Name)
				}
			})
		}),
	}
}
