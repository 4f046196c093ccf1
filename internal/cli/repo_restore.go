package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
)

func repoRestoreCommand() *cobra.Command {
	var request api.Restore
	var to string
	cmd := &cobra.Command{
		Use:   "restore OWNER/NAME --to SEQ|TIME",
		Short: "Set refs back to an earlier state, recorded as a new change",
		Example: "  refkeeper repo restore team/app --to 41 --ref main\n" +
			"  refkeeper repo restore team/app --to '2026-03-01 14:30' --dry-run\n" +
			"  refkeeper repo restore team/app --to '2h ago'",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, _ []string) (err error) {
			if request.Seq, request.Time, err = parseRestorePoint(to, time.Now()); err != nil {
				return err
			}
			request.Ref = refname.Trim(request.Ref)
			done, err := r.Restore(cmd.Context(), r.name, request)
			return showResult(cmd, done, err, func(t *table) { restoredRows(t, done, request.Ref) })
		}),
	}
	cmd.Flags().StringVar(&to, "to", "", "the state to restore: a `SEQ` from \"repo log\", a time, or an age such as '2h ago'")
	cmd.Flags().StringVar(&request.Ref, "ref", "", "restore only this branch, tag or full ref name, or those matching a `GLOB` pattern such as 'agent/*'")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only show what would change")
	return cmd
}

// parseRestorePoint parses a sequence number, a time (local unless it has a zone), or an age. A time in whole
// seconds means the end of that second, so that a time copied from the log includes the change shown there.
func parseRestorePoint(text string, now time.Time) (seq uint64, at time.Time, err error) {
	text = strings.TrimSpace(text)
	if seq, err := strconv.ParseUint(text, 10, 64); err == nil {
		return seq, at, nil
	}
	at, wholeSeconds, ok := parseTime(text, now)
	if !ok {
		return 0, at, fmt.Errorf(`--to needs a number from the log, a time such as "2026-03-01 14:30", or "2h ago", not %q`, text)
	}
	if wholeSeconds {
		at = at.Add(time.Second - time.Millisecond)
	}
	return 0, at, nil
}

func restoredRows(t *table, done api.Restored, selected string) {
	if len(done.Updates) == 0 && strings.HasPrefix(selected, repo.PrunedPrefix) {
		t.linef("Nothing to do: the names of the pruned refs are all in use again.")
		return
	}
	if len(done.Updates) == 0 && done.Head == "" {
		t.linef("Nothing to do: the refs are as they were in change %d.", done.Restored)
		return
	}
	updateRows(t, done.Updates...)
	if done.Head != "" {
		t.row("HEAD", "-", done.Head)
	}
	if done.DryRun {
		t.linef("That would restore change %d. Nothing was changed.", done.Restored)
		return
	}
	t.linef("Restored change %d as change %d.%s", done.Restored, done.Seq, undoHint(done, selected))
}

// undoHint says how to undo a restore. It warns where that would also set back what others push in the meantime.
func undoHint(done api.Restored, selected string) string {
	undo := fmt.Sprint("run the restore with --to ", done.Seq-1)
	switch {
	case len(done.Updates) == 1 && done.Head == "":
		return fmt.Sprintf(" To undo that, %s --ref %s", undo, shellWord(done.Updates[0].Ref))
	case strings.HasPrefix(selected, repo.PrunedPrefix):
		return " To undo that, delete the refs that are listed above."
	case selected != "":
		undo += " --ref " + shellWord(selected)
	}
	return " To undo that, along with any later pushes, " + undo
}
