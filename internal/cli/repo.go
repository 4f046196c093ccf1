package cli

import "github.com/spf13/cobra"

func repoCommand() *cobra.Command {
	cmd := group("repo", "Manage repositories",
		repoCreateCommand(), repoImportCommand(), repoListCommand(), repoRenameCommand(), repoDefaultBranchCommand(),
		repoVisibilityCommand(), repoProtectCommand(), repoUnprotectCommand(),
		repoLogCommand(), repoEventsCommand(), repoRestoreCommand(), repoForkCommand(), repoForksCommand(), repoDeleteCommand(), repoUndeleteCommand(),
		repoCompactCommand(), repoGCCommand(), repoCheckCommand(), repoRepairCommand(),
		repoRefCommand(), repoBranchesCommand(), repoCommitsCommand(), repoShowCommand(), repoTreeCommand(), repoCatCommand(), repoFilesCommand(),
		repoGrepCommand(), repoBlameCommand(), repoDiffCommand(), repoArchiveCommand(), repoCommitCommand(),
		repoMergeCommand(), repoRevertCommand(), repoCherryPickCommand(), repoChecksCommand(), repoReviewsCommand())
	addJSONFlag(cmd)
	return cmd
}
