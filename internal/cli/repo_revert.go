package cli

import (
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func repoRevertCommand() *cobra.Command {
	var picks api.NewCherryPick
	cmd := &cobra.Command{
		Use:   "revert OWNER/NAME [COMMIT... | --user USER]",
		Short: "Undo commits, or all that one user has landed, by new commits",
		Long: "Undo commits by new ones, newest first. Later work stays, and a conflict changes nothing.\n" +
			"With --user, the log decides whose a commit is: it belongs to whoever first pushed it, whatever author it names.",
		Example: "  refkeeper repo revert team/app 4f2a9c1\n" +
			"  refkeeper repo revert team/app --user agent-7 --since '2h ago' --dry-run\n" +
			"  refkeeper repo revert team/app --user agent-7 --new-branch undo/agent-7",
		Args: argCount(1, math.MaxInt),
	}
	addPickFlags(cmd, &picks)
	user := cmd.Flags().String("user", "", "undo what this `USER` has brought to the branch")
	since := cmd.Flags().String("since", "", "with --user, only what arrived from this `TIME` on, or within an age such as 2h")
	author := cmd.Flags().String("author", "", "the author of the new commits, as `'NAME <EMAIL>'` (default: the token's user)")
	cmd.RunE = onRepo(func(cmd *cobra.Command, r remoteRepo, commits []string) error {
		if (*user == "") == (len(commits) == 0) || *user == "" && *since != "" {
			return usageError(cmd)
		}
		request := api.NewRevert{
			Commits: commits, User: *user, Author: parseAuthor(*author),
			Target: picks.Target, NewBranch: picks.NewBranch, Key: picks.Key, DryRun: picks.DryRun,
		}
		if *since != "" {
			var ok bool
			request.Since, _, ok = parseTime(*since, time.Now())
			if !ok {
				return fmt.Errorf(`--since needs a time such as "2026-03-01 14:30", or "2h ago", not %q`, *since)
			}
		}
		picked, err := r.Revert(cmd.Context(), r.name, request)
		return showPicked(cmd, "UNDONE", picked, err)
	})
	return cmd
}

func repoCherryPickCommand() *cobra.Command {
	var request api.NewCherryPick
	cmd := &cobra.Command{
		Use:     "cherry-pick OWNER/NAME COMMIT...",
		Short:   "Apply the changes of commits to a branch, as new commits",
		Example: "  refkeeper repo cherry-pick team/app 4f2a9c1 --into release/1.2",
		Args:    argCount(2, math.MaxInt),
	}
	addPickFlags(cmd, &request)
	cmd.RunE = onRepo(func(cmd *cobra.Command, r remoteRepo, commits []string) error {
		request.Commits = commits
		picked, err := r.CherryPick(cmd.Context(), r.name, request)
		return showPicked(cmd, "APPLIED", picked, err)
	})
	return cmd
}

// addPickFlags adds the flags that a revert and a cherry-pick share.
func addPickFlags(cmd *cobra.Command, request *api.NewCherryPick) {
	flags := cmd.Flags()
	flags.StringVar(&request.Target, "into", "", "change this `BRANCH` instead of the default branch")
	flags.StringVar(&request.NewBranch, "new-branch", "", "leave that branch as it is, and put the commits on a new `BRANCH` that starts there")
	flags.StringVar(&request.Key, "key", "", "any `TEXT` that tells this request from an earlier, equal one")
	flags.BoolVar(&request.DryRun, "dry-run", false, "only list the commits, and check that they do not conflict")
}

func showPicked(cmd *cobra.Command, heading string, picked api.Picked, err error) error {
	if err != nil {
		return explainLandingError(cmd, err)
	}
	return show(cmd, picked, func(t *table) {
		if picked.Repeated {
			landingRows(t, picked.Update, true, picked.DryRun)
			return
		}
		if len(picked.Commits) == 0 {
			t.linef("Nothing to do: the log shows nothing by that user on %s that is still to be undone.", picked.Update.Ref)
			return
		}
		if picked.DryRun {
			heading = "WOULD BE " + heading
		}
		t.linef("%s", heading)
		for _, id := range picked.Commits {
			t.linef("%s", id)
		}
		landingRows(t, picked.Update, false, picked.DryRun)
	})
}
