package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
)

func usageCommand() *cobra.Command {
	var params api.ListUsageParams
	cmd := &cobra.Command{
		Use:     "usage [OWNER[/NAME]]",
		Short:   "Show what repositories or owners store: packs, LFS objects and retained history",
		Example: "  refkeeper usage\n  refkeeper usage --by owner\n  refkeeper usage team/app",
		Args:    argCount(0, 1),
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			params.Name = argOrEmpty(args, 0)
			warned := false
			readPage := func(after string, limit int) ([]api.Usage, string, error) {
				params.After = after
				params.Limit = limit
				page, err := c.ListUsage(cmd.Context(), params)
				if page.Warning != "" && !warned {
					warned = true
					fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", protocol.OneLine(page.Warning))
				}
				return page.Usage, page.Next, err
			}
			rows, _, err := readPages("", 0, readPage)
			return showResult(cmd, rows, err, func(t *table) { usageRows(t, rows) })
		}),
	}
	cmd.Flags().StringVar(&params.By, "by", "repository", "what each row stands for: owner or repository")
	cmd.Flags().BoolVar(&params.Recount, "recount", false, "measure every listed repository again, which needs the server's admin token")
	addJSONFlag(cmd)
	return cmd
}

func usageRows(t *table, rows []api.Usage) {
	header := []string{"NAME", "PACKS", "LFS", "HISTORY", "TOTAL", "QUOTA"}
	if slices.ContainsFunc(rows, func(u api.Usage) bool { return usageNotes(u) != "" }) {
		header = append(header, "NOTES")
	}
	t.row(header...)
	for _, u := range rows {
		quota := "-"
		if u.Quota != nil {
			quota = formatSize(*u.Quota)
		}
		cells := []string{u.Name, formatSize(u.Packs), formatSize(u.LFS), formatSize(u.History), formatSize(u.Total), quota, cmp.Or(usageNotes(u), "-")}
		t.row(cells[:len(header)]...)
	}
}

func usageNotes(u api.Usage) string {
	var notes []string
	if u.Deleted {
		notes = append(notes, "deleted")
	}
	if u.Quota != nil && u.Total > *u.Quota {
		notes = append(notes, "over its quota")
	}
	if u.Shared > 0 {
		notes = append(notes, "shares "+formatSize(u.Shared)+" more with its source")
	}
	if u.Estimated {
		notes = append(notes, "estimated")
	}
	if u.Error != "" {
		notes = append(notes, u.Error)
	}
	return strings.Join(notes, "; ")
}
