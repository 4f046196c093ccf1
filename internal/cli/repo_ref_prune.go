package cli

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
)

func refPruneCommand() *cobra.Command {
	var request api.Prune
	cmd := &cobra.Command{
		Use:   "prune OWNER/NAME GLOB",
		Short: "Delete the branches or other refs that match a pattern, as one change that can be undone",
		Example: "  refkeeper repo ref prune team/app 'agent/*' --merged\n" +
			"  refkeeper repo ref prune team/app 'tags/nightly-*' --older-than 7d --dry-run",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, args []string) error {
			request.Ref = refname.Trim(args[0])
			done, err := r.PruneRefs(cmd.Context(), r.name, request)
			return showResult(cmd, done, err, func(t *table) { prunedRows(t, done, r.name, request.Ref) })
		}),
	}
	cmd.Flags().BoolVar(&request.Merged, "merged", false, "delete only refs whose commit is on the default branch, or has landed there")
	cmd.Flags().StringVar(&request.OlderThan, "older-than", "", "delete only refs that have not moved for this `DURATION`, such as 7d")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only show what would be deleted")
	return cmd
}

func prunedRows(t *table, done api.Pruned, name, pattern string) {
	if len(done.Updates) > 0 {
		updateRows(t, done.Updates...)
	}
	for _, kept := range done.Kept {
		t.linef("Kept %s: %s", kept.Ref, kept.Reason)
	}
	count := units.Count(len(done.Updates), "ref")
	selection := shellWord(repo.PrunedPrefix + pattern)
	switch {
	case len(done.Updates) == 0:
		t.linef("There is no ref to delete. Nothing was changed.")
	case done.DryRun:
		t.linef("That would delete %s. Nothing was changed.", count)
	case done.Seq == 0:
		t.linef(`Deleted %s. To undo that, find the change in "repo log", and restore the one before it with --ref %s`, count, selection)
	default:
		t.linef("Deleted %s in change %d. To undo that, with admin access:", count, done.Seq)
		t.linef("refkeeper repo restore %s --to %d --ref %s", name, done.Seq-1, selection)
	}
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// shellWord quotes text for a command that the user may paste into a shell.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
