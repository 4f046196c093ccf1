package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/client"
	"github.com/refkeeper/refkeeper/internal/repo"
)

func repoCommand() *cobra.Command {
	cmd := group("repo", "Manage repositories, through REFKEEPER_URL and REFKEEPER_TOKEN",
		repoCreateCommand(), repoImportCommand(), repoListCommand(), repoDefaultBranchCommand(),
		repoVisibilityCommand(), repoProtectCommand(), repoUnprotectCommand(),
		repoLogCommand(), repoEventsCommand(), repoRestoreCommand(), repoForkCommand(), repoDeleteCommand(), repoUndeleteCommand(),
		repoCompactCommand(), repoGCCommand(), repoCheckCommand(), repoRepairCommand())
	cmd.AddCommand(contentCommands()...)
	addJSONFlag(cmd)
	return cmd
}

// connect returns a client of the server at address or, if that is empty, REFKEEPER_URL.
func connect(cmd *cobra.Command, address string) (*client.Client, error) {
	token := cmp.Or(os.Getenv("REFKEEPER_TOKEN"), os.Getenv(adminTokenVariable))
	c, err := client.New(cmp.Or(address, os.Getenv("REFKEEPER_URL"), "http://127.0.0.1:8080"), token)
	if err != nil {
		return nil, err
	}
	c.Progress = cmd.ErrOrStderr()
	return c, nil
}

// remote is a repository on a server.
type remote struct {
	*client.Client
	name repo.Name
}

func (r remote) path(rest string) string { return fmt.Sprint("/repos/", r.name, rest) }

// onRepo makes the body of a command whose first argument is OWNER/NAME.
func onRepo(run func(cmd *cobra.Command, r remote, rest []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		name, err := repo.ParseName(args[0])
		if err != nil {
			return err
		}
		c, err := connect(cmd, "")
		if err != nil {
			return err
		}
		return run(cmd, remote{c, name}, args[1:])
	}
}
