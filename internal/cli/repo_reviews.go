package cli

import (
	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

func repoReviewsCommand() *cobra.Command {
	var source string
	return reportsGroup("reviews", "List the reviews of a commit, and approve or reject it", &source,
		reviewsListCommand(&source),
		reviewCommand("approve", "Approve a commit for a branch", &source),
		reviewCommand("reject", "Reject a commit for a branch, until you approve it", &source))
}

func reviewsListCommand(source *string) *cobra.Command {
	return &cobra.Command{
		Use:     "list OWNER/NAME REVISION",
		Short:   "List the latest review from each user for each target",
		Example: "  refkeeper repo reviews list team/app agent/fix",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, args []string) error {
			listed, err := r.ListReviews(cmd.Context(), r.name, asCommit(args[0]), api.ListReviewsParams{SourceRepository: *source})
			return showResult(cmd, listed.Reviews, err, func(t *table) { reviewRows(t, listed.Reviews...) })
		}),
	}
}

// reviewCommand returns the command that gives a review with a state, and is named for it.
func reviewCommand(state, short string, source *string) *cobra.Command {
	review := api.NewReview{State: state}
	cmd := &cobra.Command{
		Use:     state + " OWNER/NAME REVISION",
		Short:   short,
		Example: "  refkeeper repo reviews " + state + " team/app 3f2a9c1 --into main --note 'See the test results'",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, args []string) error {
			review.SourceRepository = *source
			stored, err := r.Review(cmd.Context(), r.name, refname.Trim(args[0]), review)
			return showResult(cmd, stored, err, func(t *table) { reviewRows(t, stored) })
		}),
	}
	cmd.Flags().StringVar(&review.Target, "into", "", "review it for this `BRANCH`, or the full name of another ref (default: the default branch)")
	cmd.Flags().StringVar(&review.Note, "note", "", "explain the review with this `TEXT`")
	return cmd
}

func reviewRows(t *table, reviews ...api.Review) {
	t.row("COMMIT", "TARGET", "STATE", "USER", "TIME", "NOTE")
	for _, r := range reviews {
		state := r.State
		if r.OwnWork && state == "approve" {
			state += " (own work: does not count)"
		}
		t.row(shortID(r.Commit), r.Target, state, reporterName(r.User, r.NamedByPattern), localTime(r.Time), r.Note)
	}
}
