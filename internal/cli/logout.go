package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/cli/login"
)

func logoutCommand() *cobra.Command {
	var keepToken bool
	cmd := &cobra.Command{
		Use:   "logout [URL]",
		Short: "Forget a login, undo its changes to git's configuration, and revoke the token that it created",
		Long: "Forget a login, undo its changes to git's configuration, and revoke the token that it created.\n\n" +
			"That also revokes the tokens and SSH keys that were made with it. A token that you pasted stays valid.\n" +
			"Without URL, log out of the server that the commands use.",
		Example: "  refkeeper logout\n  refkeeper logout git.example.com --keep-token",
		RunE: func(cmd *cobra.Command, args []string) error {
			old, err := findLogin(args)
			if err != nil {
				return err
			}
			// The token leaves the disk first, so that a server which does not answer cannot keep it there.
			if err := login.Update(func(logins login.List) login.List { return logins.Without(old.Server) }); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Logged out of %s.\n", old.Server)
			gitErr := login.RemoveFromGit(cmd.Context(), old.Git)
			if gitErr != nil {
				gitErr = fmt.Errorf("git's configuration still names this program as the credential helper: %w", gitErr)
			}
			if keepToken || !old.Created {
				fmt.Fprintln(cmd.OutOrStdout(), "The token was not revoked.")
				return gitErr
			}
			return errors.Join(revokeLogin(cmd, old), gitErr)
		},
	}
	cmd.Flags().BoolVar(&keepToken, "keep-token", false, "do not revoke the token, so that the tokens and keys made with it go on working")
	return cmd
}

func findLogin(args []string) (none login.Login, err error) {
	address, err := addressArgument(args)
	if err != nil {
		return none, err
	}
	server, err := login.ParseServer(address)
	if err != nil {
		return none, err
	}
	logins, err := login.Load()
	if err != nil {
		return none, err
	}
	if found, ok := logins.Find(server); ok {
		return found, nil
	}
	if last, ok := logins.Default(); ok {
		return none, fmt.Errorf("you are not logged in to %s: your last login is to %s", server, last.Server)
	}
	return none, errors.New("you are not logged in to any server")
}

func revokeLogin(cmd *cobra.Command, old login.Login) error {
	c, err := old.Client()
	if err != nil {
		return err
	}
	id, _ := access.IDOfToken(old.Token)
	revoked, err := c.RevokeToken(cmd.Context(), string(id))
	t := newTable(cmd.OutOrStdout())
	switch {
	case isUnauthenticated(err):
		t.linef("The server no longer accepts the token %s.", id)
	case err != nil:
		return fmt.Errorf("the token %s may still work, so revoke it at %s: %w", id, tokensPage(old.Server), err)
	default:
		t.linef("Revoked the token %s, and the tokens and keys that were made with it.", id)
		outlastingRows(t, revoked)
	}
	return t.Flush()
}
