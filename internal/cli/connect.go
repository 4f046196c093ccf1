package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/repo"
)

// connect returns a client of the server at address or, if that is empty, REFKEEPER_URL.
func connect(cmd *cobra.Command, address string) (*api.Client, error) {
	token := cmp.Or(os.Getenv("REFKEEPER_TOKEN"), os.Getenv(adminTokenVariable))
	c, err := api.New(cmp.Or(address, os.Getenv("REFKEEPER_URL"), "http://127.0.0.1:8080"), token)
	if err != nil {
		return nil, err
	}
	c.Progress = cmd.ErrOrStderr()
	return c, nil
}

// remoteRepo is a repository on a server, with a client of that server.
type remoteRepo struct {
	*api.Client
	// name is OWNER/NAME.
	name string
}

// onServer returns the RunE function of a command that calls the server.
func onServer(run func(cmd *cobra.Command, c *api.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd, "")
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
}

// onRepo is onServer for a command whose first argument is OWNER/NAME. It passes the remaining
// arguments to run. If the command has --all in place of that argument, the name is empty.
func onRepo(run func(cmd *cobra.Command, r remoteRepo, rest []string) error) func(*cobra.Command, []string) error {
	return onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
		if len(args) == 0 {
			return run(cmd, remoteRepo{Client: c}, nil)
		}
		name, err := repo.ParseName(args[0])
		if err != nil {
			return err
		}
		return run(cmd, remoteRepo{c, name.String()}, args[1:])
	})
}
