package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/base/units"
)

func repoLogCommand() *cobra.Command {
	var ref string
	var before uint64
	var limit uint
	cmd := &cobra.Command{
		Use:     "log OWNER/NAME",
		Short:   "Show who changed which ref, newest first",
		Example: "  refkeeper repo log team/app --ref main",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, _ []string) error {
			var lastPage api.Log
			entries, _, err := readPages(before, limit, func(before uint64, limit int) ([]api.LogEntry, uint64, error) {
				page, err := r.GetLog(cmd.Context(), r.name, api.GetLogParams{Ref: ref, Before: before, Limit: limit})
				lastPage = page
				return page.Entries, page.Next, err
			})
			if err != nil {
				return err
			}
			err = show(cmd, entries, func(t *table) {
				t.row("SEQ", "TIME", "USER", "ACTION", "REF", "OLD", "NEW")
				for _, entry := range entries {
					logRows(t, entry)
				}
			})
			switch {
			case lastPage.Next != 0:
				fmt.Fprintf(cmd.ErrOrStderr(), "There is more: add --before %d.\n", lastPage.Next)
			case lastPage.PublicSince != 0:
				fmt.Fprintf(cmd.ErrOrStderr(), "The log ends at change %d, when the repository became public: earlier changes need a grant.\n", lastPage.PublicSince)
			case lastPage.Horizon > 1:
				fmt.Fprintf(cmd.ErrOrStderr(), "The log ends at change %d: earlier changes are no longer kept.\n", lastPage.Horizon)
			default:
				fmt.Fprintln(cmd.ErrOrStderr(), "This is the whole history.")
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&ref, "ref", "", "show only this branch, tag or full ref name, or those matching a `GLOB` pattern such as 'agent/*'")
	cmd.Flags().Uint64Var(&before, "before", 0, "show only changes before this `SEQ`")
	cmd.Flags().UintVar(&limit, "limit", 100, "stop after about this many entries; 0 for all")
	return cmd
}

// describeAction returns an entry's action, with what it was about.
func describeAction(e api.LogEntry) string {
	action := e.Action
	switch {
	case e.Restored != 0:
		action += fmt.Sprint(" to ", e.Restored)
	case e.RenamedTo != "":
		action += fmt.Sprintf(" %s to %s", e.RenamedFrom, e.RenamedTo)
	case e.Source != "":
		action += " of " + e.Source
	case e.Landing.Source != "":
		action += fmt.Sprintf(" (%s of %s)", e.Landing.Strategy, shortID(e.Landing.Source))
	case e.Landing.Strategy != "":
		action += " (" + e.Landing.Strategy + ")"
	case e.Check.Commit != "":
		action += fmt.Sprintf(" %s: %s", e.Check.Name, e.Check.State)
	case e.Review.Commit != "":
		action += ": " + e.Review.State
	}
	return action
}

func logRows(t *table, e api.LogEntry) {
	action := describeAction(e)
	row := func(ref, from, to string) {
		t.row(strconv.FormatUint(e.Seq, 10), localTime(e.Time), e.User, action, ref, from, to)
	}
	for _, u := range e.Updates {
		row(u.Ref, shortID(u.Old), shortID(u.New))
	}
	if e.UpdatesOmitted > 0 {
		row("and "+units.Count(e.UpdatesOmitted, "more ref")+": see --ref", "-", "-")
	}
	switch {
	case e.Head != "":
		row("HEAD", "-", e.Head)
	case len(e.Updates) == 0:
		row(cmp.Or(e.Rule.Ref, e.Review.Target, "-"), "-", shortID(cmp.Or(e.Check.Commit, e.Review.Commit)))
	}
}

func shortID(id string) string { return cmp.Or(id[:min(len(id), 12)], "-") }
