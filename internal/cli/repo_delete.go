package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func repoDeleteCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "delete OWNER/NAME",
		Short:   "Delete a repository; it can be undeleted within the retention period",
		Example: "  refkeeper repo delete team/old --yes",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, _ []string) error {
			if !yes {
				if err := confirmDeletion(cmd, r); err != nil {
					return err
				}
			}
			deleted, err := r.DeleteRepository(cmd.Context(), r.name)
			return showResult(cmd, deleted, err, func(t *table) {
				t.linef("Deleted %s. To bring it back: refkeeper repo undelete %[1]s", deleted.Name)
			})
		}),
	}
	addYesFlag(cmd, &yes)
	return cmd
}

func confirmDeletion(cmd *cobra.Command, r remoteRepo) error {
	found, err := r.GetRepository(cmd.Context(), r.name)
	if api.ErrorCode(err) == "damaged" { // Its size is unknown.
		return confirm(cmd, fmt.Sprintf("Delete %s, which is damaged?", r.name), "nothing was deleted", r.name)
	}
	if err != nil {
		return err
	}
	if !strings.EqualFold(found.Name, r.name) {
		return fmt.Errorf("nothing was deleted: %s was renamed to %s, and a deletion takes only the current name", r.name, found.Name)
	}
	return confirm(cmd, fmt.Sprintf("Delete %s (%s)?", found.Name, formatSize(found.Size)), "nothing was deleted", found.Name)
}
