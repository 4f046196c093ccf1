package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func repoMergeCommand() *cobra.Command {
	var request api.NewMerge
	cmd := &cobra.Command{
		Use:   "merge OWNER/NAME SOURCE",
		Short: "Land a branch or a commit on another branch, wherever that is now",
		Long: "Land a branch or a commit on another branch, wherever that is now. It fails only for a conflict or a rule.\n" +
			"Repeating it is safe: a commit that has landed does not land again, unless --key differs.",
		Example: "  refkeeper repo merge team/app fix/login\n" +
			"  refkeeper repo merge team/app fix/login --into release --strategy squash -m 'Fix the login' --delete-source\n" +
			"  refkeeper repo merge team/app main --source-repository agent-7/app --strategy rebase",
		ValidArgsFunction: completeRepository,
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Target, "into", "", "land on this `BRANCH` instead of the default branch")
	flags.StringVar(&request.Strategy, "strategy", "merge", "`HOW` to land: merge, squash, rebase, or ff for a fast-forward only")
	flags.StringVar(&request.SourceRepository, "source-repository", "", "look SOURCE up in this `OWNER/NAME`, such as a fork")
	flags.BoolVar(&request.DeleteSource, "delete-source", false, "then delete the branch SOURCE, unless it has moved")
	flags.StringVar(&request.Key, "key", "", "any `TEXT` that tells this landing from an earlier one of the same commit")
	flags.BoolVar(&request.DryRun, "dry-run", false, "only check that it would land")
	paragraphs := flags.StringArrayP("message", "m", nil, "the `MESSAGE` of a merge or a squash; repeat it for more paragraphs")
	author := flags.String("author", "", "the author of a merge or a squash, as `'NAME <EMAIL>'`")
	cmd.RunE = onRepo(func(cmd *cobra.Command, r remoteRepo, source []string) error {
		request.Source = source[0]
		request.Message = strings.Join(*paragraphs, "\n\n")
		request.Author = parseAuthor(*author)
		landed, err := r.Merge(cmd.Context(), r.name, request)
		if err != nil {
			return explainLandingError(cmd, err)
		}
		if landed.SourceKept != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "The source was not deleted: %s\n", landed.SourceKept)
		}
		return show(cmd, landed, func(t *table) {
			landingRows(t, landed.Update, landed.Repeated, landed.DryRun)
			if landed.SourceDeleted {
				t.linef("The source branch is deleted.")
			}
		})
	})
	return cmd
}

// landingRows shows what a landing did to its branch.
func landingRows(t *table, update api.Update, repeated, dryRun bool) {
	switch {
	case repeated:
		t.linef("This has landed on %s already, as %s. To land it once more, give another --key.", update.Ref, shortID(update.New))
	case update.Old == update.New:
		t.linef("Nothing to do: %s has had this commit or its changes already, and is at %s.", update.Ref, shortID(update.New))
	case dryRun:
		t.linef("This would land on %s, which is at %s. Nothing was changed.", update.Ref, shortID(update.Old))
	default:
		updateRows(t, update)
	}
}

// explainLandingError lists the paths of a conflict. After a lost answer, it says that the command can be repeated.
func explainLandingError(cmd *cobra.Command, err error) error {
	listConflicts(cmd, err)
	if isOutcomeKnown(err) {
		return err
	}
	return fmt.Errorf("%w: it is unknown whether the change landed: repeat the command, which cannot land the same commits twice", err)
}

// listConflicts prints each path of a conflict, since the error's text names only the first few.
func listConflicts(cmd *cobra.Command, err error) {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		for _, path := range refusal.Paths {
			fmt.Fprintf(cmd.ErrOrStderr(), "CONFLICT  %q\n", path)
		}
	}
}
