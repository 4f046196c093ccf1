package cli

import (
	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

func repoRefCommand() *cobra.Command {
	return group("ref", "List, create, move and delete branches, tags and other refs",
		refListCommand(), refShowCommand(), refCreateCommand(), refMoveCommand(), refDeleteCommand(), refPruneCommand())
}

func refListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list OWNER/NAME [PREFIX | GLOB]",
		Short:   "List the refs",
		Example: "  refkeeper repo ref list team/app refs/tags/\n  refkeeper repo ref list team/app 'agent/*'",
		Args:    argCount(1, 2),
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, args []string) error {
			readPage := func(after string, limit int) ([]api.Ref, string, error) {
				page, err := r.ListRefs(cmd.Context(), r.name, api.ListRefsParams{Prefix: argOrEmpty(args, 0), After: after, Limit: limit})
				return page.Refs, page.Next, err
			}
			return showList(cmd, readPage, []string{"REF", "ID", "PEELED"}, func(ref api.Ref) []string {
				return []string{ref.Name, shortID(ref.ID), shortID(ref.Peeled)}
			})
		}),
	}
}

func refShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show OWNER/NAME REF",
		Short:   "Print the id that a ref points at",
		Example: "  refkeeper repo ref show team/app main",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, args []string) error {
			ref, err := r.GetRef(cmd.Context(), r.name, refname.Trim(args[0]))
			return showResult(cmd, ref, err, func(t *table) { t.row(ref.ID) })
		}),
	}
}

func refCreateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "create OWNER/NAME REF REVISION",
		Short:   "Create a branch, or any other ref if you give its full name",
		Example: "  refkeeper repo ref create team/app fix/login main\n  refkeeper repo ref create team/app refs/tags/v1.2 main~1",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, args []string) error {
			fullName := refname.Candidates(args[0])[0]
			update, err := r.SetRef(cmd.Context(), r.name, refname.Trim(fullName), api.SetRef{New: args[1]})
			return showUpdate(cmd, update, err)
		}),
	}
}

func refMoveCommand() *cobra.Command {
	return withExpectedRef(&cobra.Command{
		Use:     "move OWNER/NAME REF REVISION",
		Short:   "Point a ref at another revision, even if that drops commits",
		Example: "  refkeeper repo ref move team/app release main --old 3f2a9c1",
	}, func(cmd *cobra.Command, r remoteRepo, ref api.Ref, args []string) error {
		update, err := r.SetRef(cmd.Context(), r.name, ref.Name, api.SetRef{Old: ref.ID, New: args[1]})
		return showUpdate(cmd, update, err)
	})
}

func refDeleteCommand() *cobra.Command {
	return withExpectedRef(&cobra.Command{
		Use:     "delete OWNER/NAME REF",
		Short:   "Delete a ref",
		Example: "  refkeeper repo ref delete team/app fix/login --old 3f2a9c1",
	}, func(cmd *cobra.Command, r remoteRepo, ref api.Ref, _ []string) error {
		update, err := r.DeleteRef(cmd.Context(), r.name, ref.Name, api.DeleteRefParams{Old: ref.ID})
		return showUpdate(cmd, update, err)
	})
}

// withExpectedRef adds --old to cmd and sets its RunE. It passes to run the ref's full name and its expected
// id, which is the value of --old or else the current id.
func withExpectedRef(cmd *cobra.Command, run func(*cobra.Command, remoteRepo, api.Ref, []string) error) *cobra.Command {
	old := cmd.Flags().String("old", "", "fail unless the ref is at this `ID`")
	cmd.RunE = onRepo(func(cmd *cobra.Command, r remoteRepo, args []string) error {
		ref, err := r.GetRef(cmd.Context(), r.name, refname.Trim(args[0]))
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("old") {
			ref.ID = *old
		}
		return run(cmd, r, ref, args)
	})
	return cmd
}

func showUpdate(cmd *cobra.Command, update api.Update, err error) error {
	if err != nil {
		return explainRefUpdateError(err)
	}
	return show(cmd, update, func(t *table) { updateRows(t, update) })
}

func updateRows(t *table, updates ...api.Update) {
	t.row("REF", "OLD", "NEW")
	for _, u := range updates {
		t.row(u.Ref, shortID(u.Old), shortID(u.New))
	}
}
