package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/cli/login"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
)

func loginCommand() *cobra.Command {
	var noBrowser, noGit bool
	cmd := &cobra.Command{
		Use:   "login [URL]",
		Short: "Log in to a server, so that the commands and git need no token",
		Long: "Log in to a server, so that the commands and git need no token.\n\n" +
			"Confirm the login in a browser, on this machine or another, or give a token on standard input.\n" +
			"The server becomes the default of all commands, though REFKEEPER_URL and REFKEEPER_TOKEN still win.\n" +
			"Without URL, log in again to the server that the commands use.",
		Example: "  refkeeper login https://git.example.com\n  refkeeper login git.example.com --no-browser\n  echo \"$token\" | refkeeper login git.example.com",
		RunE: func(cmd *cobra.Command, args []string) error {
			made, err := getToken(cmd, args, !noBrowser)
			if err != nil {
				return err
			}
			caller, err := checkLogin(cmd.Context(), made)
			if err != nil {
				return err
			}
			if err := saveLogin(cmd, made, !noGit); err != nil {
				return err
			}
			t := newTable(cmd.OutOrStdout())
			t.linef("Logged in to %s as %s. The token expires: %s.", made.Server, caller.User, describeExpiry(caller.ExpiresAt))
			warnOfVariables(cmd, made.Server)
			return t.Flush()
		},
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address to open")
	cmd.Flags().BoolVar(&noGit, "no-git", false, "do not make this program git's credential helper for the server")
	return cmd
}

// addressArgument returns a command's optional URL, or else the default.
func addressArgument(args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	return defaultAddress()
}

// getToken first makes the checks that could fail the login later, since the page creates a token.
func getToken(cmd *cobra.Command, args []string, useBrowser bool) (none login.Login, err error) {
	address, err := addressArgument(args)
	if err != nil {
		return none, err
	}
	server, err := login.ParseServer(address)
	if err != nil {
		return none, err
	}
	if c, err := api.New(address, ""); err == nil && c.Token() != "" {
		return login.Login{Server: server, Token: c.Token()}, nil
	}
	if _, err := askCaller(cmd.Context(), login.Login{Server: server}); err != nil && !isUnauthenticated(err) {
		return none, err
	}
	if err := login.Update(func(same login.List) login.List { return same }); err != nil {
		return none, err
	}
	return login.Ask(cmd.Context(), server, useBrowser, cmd.InOrStdin(), cmd.ErrOrStderr())
}

func askCaller(ctx context.Context, l login.Login) (api.Caller, error) {
	c, err := l.Client()
	if err != nil {
		return api.Caller{}, err
	}
	caller, err := c.GetCaller(ctx)
	if hasCode(err, "not_found") {
		return caller, fmt.Errorf("%s runs a release that has no logins: set %s and %s instead", l.Server, urlVariable, tokenVariable)
	}
	return caller, err
}

func checkLogin(ctx context.Context, l login.Login) (api.Caller, error) {
	if printable(l.Token) != l.Token {
		return api.Caller{}, errors.New("that is not a token, since it has control characters")
	}
	caller, err := askCaller(ctx, l)
	if isUnauthenticated(err) {
		return caller, fmt.Errorf("%s does not accept that token: it is unknown, has expired or was revoked, or its user is disabled", l.Server)
	}
	return caller, err
}

func isUnauthenticated(err error) bool { return hasCode(err, "unauthenticated") }

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && refusal.Code == code
}

// saveLogin replaces any earlier login for the server. The commands work without git, so a failure to set it up is only a warning.
func saveLogin(cmd *cobra.Command, made login.Login, useGit bool) error {
	ctx := cmd.Context()
	var earlier login.Login
	var gitErr error
	err := login.Update(func(logins login.List) login.List {
		earlier, _ = logins.Find(made.Server)
		made.Created = made.Created || earlier.Created && earlier.Token == made.Token
		gitErr = login.RemoveFromGit(ctx, earlier.Git)
		switch {
		case gitErr != nil:
			made.Git = earlier.Git
		case useGit:
			made.Git, gitErr = login.AddToGit(ctx, made.Server)
		}
		return append(logins.Without(made.Server), made)
	})
	if err != nil {
		return errors.Join(err, login.RemoveFromGit(ctx, made.Git))
	}
	if gitErr != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "Git was not set up to use this login:", protocol.OneLine(gitErr.Error()))
	}
	// The earlier token is not revoked, because the keys and tokens that were made with it would go too.
	if earlier.Created && earlier.Token != made.Token {
		if _, err := askCaller(ctx, earlier); !isUnauthenticated(err) {
			id, _ := access.IDOfToken(earlier.Token)
			fmt.Fprintf(cmd.ErrOrStderr(), "The token of your earlier login, %s, was not revoked. You can do that at %s.\n", id, tokensPage(made.Server))
		}
	}
	return nil
}

func tokensPage(server login.Server) string { return string(server) + "/-/tokens" }

// warnOfVariables names the variables that keep the commands from using a new login.
func warnOfVariables(cmd *cobra.Command, server login.Server) {
	for _, variable := range []string{urlVariable, tokenVariable, adminTokenVariable} {
		value := os.Getenv(variable)
		if named, _ := login.ParseServer(value); value != "" && named != server {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s is set, and the commands use it instead of this login.\n", variable)
		}
	}
}

func gitCredentialCommand() *cobra.Command {
	return &cobra.Command{
		Use:     login.HelperCommand + " get|store|erase",
		Short:   `Give git the token of a login; "refkeeper login" makes git run this`,
		Example: "  refkeeper " + login.HelperCommand + " get",
		Hidden:  true,
		RunE: func(cmd *cobra.Command, args []string) error {
			logins, err := login.Load()
			if err != nil {
				return err
			}
			return logins.AnswerGit(args[0], cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
}
