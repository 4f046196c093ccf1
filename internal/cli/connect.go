package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/cli/login"
	"github.com/refkeeper/refkeeper/internal/repo"
)

const (
	urlVariable   = "REFKEEPER_URL"
	tokenVariable = "REFKEEPER_TOKEN"
	// localServer is where "refkeeper serve" listens by default.
	localServer = "http://127.0.0.1:8080"
)

// connect returns a client of the server at address or, if that is empty, of the one that defaultAddress names.
func connect(cmd *cobra.Command, address string) (c *api.Client, err error) {
	if address == "" {
		if address, err = defaultAddress(); err != nil {
			return nil, err
		}
	}
	c, err = api.New(address, tokenInEnvironment())
	if err == nil && c.Token() == "" {
		c, err = withRememberedToken(c)
	}
	if err != nil {
		return nil, err
	}
	c.Progress = cmd.ErrOrStderr()
	return c, nil
}

func tokenInEnvironment() string {
	return cmp.Or(os.Getenv(tokenVariable), os.Getenv(adminTokenVariable))
}

// defaultAddress returns REFKEEPER_URL, or else the server of the last login, or else localServer.
func defaultAddress() (string, error) {
	if address := os.Getenv(urlVariable); address != "" {
		return address, nil
	}
	if tokenInEnvironment() != "" {
		return localServer, nil // A script that sets only a token means this server, so a login must not redirect it.
	}
	logins, err := login.Load()
	last, _ := logins.Default()
	return cmp.Or(string(last.Server), localServer), err
}

// withRememberedToken returns the client of the login for a server, or the anonymous one if there is no such login.
func withRememberedToken(anonymous *api.Client) (*api.Client, error) {
	server, err := login.ParseServer(anonymous.URL())
	if err != nil {
		return nil, err
	}
	logins, err := login.Load()
	if err != nil {
		return nil, err
	}
	if remembered, found := logins.Find(server); found {
		return remembered.Client()
	}
	return anonymous, nil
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
