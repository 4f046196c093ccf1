package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/wire"
)

func repoDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff OWNER/NAME [COMMIT | FROM TO | FROM...TO]",
		Short: "Show what a commit changed, or how two revisions differ",
		Example: "  refkeeper repo diff team/app v1.1 v1.2 --path docs\n" +
			"  refkeeper repo diff team/app main...fix/login --stat",
		Args: takes(1, 3),
	}
	path := cmd.Flags().String("path", "", "compare only this file or directory, or those matching a pattern such as '*.go'")
	stat := cmd.Flags().Bool("stat", false, "list the files, as --json does, in place of a patch")
	cmd.RunE = onRepo(func(cmd *cobra.Command, r remote, revisions []string) error {
		query := diffQuery(revisions)
		query.Set("path", *path)
		if asJSON, _ := cmd.Flags().GetBool(jsonFlag); !asJSON && !*stat {
			return r.download(cmd.Context(), "/diff", query, verbatim(cmd))
		}
		changes, _, err := collect(cmd.Context(), r, "/changes", query, 0,
			func(page wire.Changes) ([]wire.Change, string) { return page.Changes, page.Next })
		if err != nil {
			return err
		}
		return show(cmd, changes, func(t *table) { changeRows(t, changes) })
	})
	return cmd
}

// diffQuery reads ranges as git does, where an end that is left out is HEAD.
func diffQuery(revisions []string) url.Values {
	if len(revisions) == 2 {
		return url.Values{"from": {cmp.Or(revisions[0], "HEAD")}, "rev": {revisions[1]}}
	}
	from, to, isRange := strings.Cut(argument(revisions, 0), "..")
	if !isRange {
		return url.Values{"rev": {from}}
	}
	to, sinceFork := strings.CutPrefix(to, ".")
	return url.Values{"from": {cmp.Or(from, "HEAD")}, "rev": {to}, "merge_base": {fmt.Sprint(sinceFork)}}
}

func changeRows(t *table, changes []wire.Change) {
	t.row("STATUS", "LINES", "PATH")
	for _, c := range changes {
		lines, path := fmt.Sprintf("+%d -%d", c.Additions, c.Deletions), c.Path
		if c.Binary {
			lines = "binary"
		}
		if c.OldPath != "" {
			path = c.OldPath + " => " + path
		}
		t.row(c.Status, lines, path)
	}
}
