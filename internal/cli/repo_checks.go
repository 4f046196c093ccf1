package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

func repoChecksCommand() *cobra.Command {
	var source string
	return reportsGroup("checks", "List and report the checks of a commit, such as its tests", &source,
		checksListCommand(&source), checksReportCommand(&source))
}

// reportsGroup returns a group whose commands take --source-repository. Given a repository and a revision in place of a
// command, it runs list.
func reportsGroup(name, short string, source *string, list *cobra.Command, others ...*cobra.Command) *cobra.Command {
	cmd := group(name, short, append([]*cobra.Command{list}, others...)...)
	cmd.PersistentFlags().StringVar(source, "source-repository", "", "look the revision up in the repository `OWNER/NAME`, such as a fork")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if strings.Contains(argOrEmpty(args, 0), "/") {
			return list.Args(list, args)
		}
		return cobra.NoArgs(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return list.RunE(cmd, args)
	}
	return cmd
}

func checksListCommand(source *string) *cobra.Command {
	return &cobra.Command{
		Use:     "list OWNER/NAME REVISION",
		Short:   "List the latest state of each check from each user",
		Example: "  refkeeper repo checks list team/app agent/fix",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, args []string) error {
			listed, err := r.ListChecks(cmd.Context(), r.name, asCommit(args[0]), api.ListChecksParams{SourceRepository: *source})
			return showResult(cmd, listed.Checks, err, func(t *table) { checkRows(t, listed.Checks...) })
		}),
	}
}

// asCommit adds a suffix to a revision, so that the path of its checks or reviews cannot also be the name of a ref.
func asCommit(revision string) string { return refname.Trim(revision) + "^{commit}" }

func checksReportCommand(source *string) *cobra.Command {
	var check api.NewCheck
	cmd := &cobra.Command{
		Use:     "report OWNER/NAME REVISION CHECK pending|success|failure",
		Short:   "Report the state of a check",
		Example: "  refkeeper repo checks report team/app 3f2a9c1 test success --url https://ci.example.com/runs/7",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, args []string) error {
			check.Name = args[1]
			check.State = args[2]
			check.SourceRepository = *source
			stored, err := r.ReportCheck(cmd.Context(), r.name, refname.Trim(args[0]), check)
			return showResult(cmd, stored, err, func(t *table) { checkRows(t, stored) })
		}),
	}
	cmd.Flags().StringVar(&check.URL, "url", "", "link to the details at this http or https `URL`")
	cmd.Flags().StringVar(&check.Description, "description", "", "describe the result with this `TEXT`")
	return cmd
}

func checkRows(t *table, checks ...api.Check) {
	t.row("COMMIT", "CHECK", "STATE", "USER", "TIME", "URL", "DESCRIPTION")
	for _, c := range checks {
		t.row(shortID(c.Commit), c.Name, c.State, reporterName(c.User, c.NamedByPattern), localTime(c.Time), cmp.Or(c.URL, "-"), c.Description)
	}
}

// reporterName tells a user whose name an issuer chose from the real user of that name.
func reporterName(user string, namedByPattern bool) string {
	if namedByPattern {
		return user + " (issued through a wildcard)"
	}
	return user
}
