package cli

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/client"
	"github.com/refkeeper/refkeeper/internal/wire"
)

func repoVisibilityCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "visibility OWNER/NAME [public|private]",
		Short:   "Show or set whether anyone may read a repository",
		Example: "  refkeeper repo visibility team/app public",
		Args:    takes(1, 2),
		RunE: onRepo(func(cmd *cobra.Command, r remote, wanted []string) error {
			var request *wire.Visibility
			if len(wanted) > 0 {
				request = &wire.Visibility{Visibility: wanted[0]}
			}
			return showOrSet(cmd, r, "/visibility", request, func(now wire.Repository) string { return now.Visibility })
		}),
	}
}

// showOrSet prints one setting of a repository, after it has sent any request to change it.
func showOrSet[Request any](cmd *cobra.Command, r remote, route string, request *Request, setting func(wire.Repository) string) (err error) {
	var now wire.Repository
	if request == nil {
		now, err = client.Get[wire.Repository](cmd.Context(), r.Client, r.path(""))
	} else {
		now, err = client.Send[wire.Repository](cmd.Context(), r.Client, http.MethodPut, r.path(route), request)
	}
	if err != nil {
		return err
	}
	return show(cmd, now, func(t *table) { t.row(setting(now)) })
}
