// Package cli is the command line. It parses arguments and prints results, and leaves the work to others: most
// commands call a server through package api, and those that open a store themselves use package node.
//
// Each command has a file, named for the words that run it. The commands use onServer and onRepo to reach a
// server, output.go and pages.go to print text or JSON, and progress.go to show progress.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/refkeeper/refkeeper/internal/git/protocol"
)

// The exit statuses.
const (
	exitFailed      = 1
	exitInterrupted = 130
)

// Run runs one command line and returns its exit status. A failure is one line on stderr.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	stdout, stderr = withProgress(stdout, stderr)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "refkeeper: interrupted")
		return exitInterrupted
	}
	fmt.Fprintln(stderr, "refkeeper:", protocol.OneLine(err.Error()))
	return exitFailed
}

func rootCommand() *cobra.Command {
	root := group("refkeeper", "A Git server whose repositories live in an object store",
		serveCommand(), repoCommand(), tokenCommand(), keyCommand(), trustCommand(), webhookCommand(), storeCommand(),
		loginCommand(), logoutCommand(), whoamiCommand(), gitCredentialCommand(),
		userCommand(), teamCommand(), grantCommand(), usageCommand(), quotaCommand(), auditCommand(),
		bookieCommand(), ledgerCommand(), doctorCommand(), versionCommand(), completionCommand())
	root.SilenceUsage = true
	root.SilenceErrors = true
	root.PersistentPreRunE = refuseEmptyFlags
	root.Version = thisBuild().String()
	addArgChecks(root)
	addCompletions(root)
	addHelp(root)
	return root
}

// addArgChecks makes cmd and all its subcommands accept the arguments that their usage lines name before any flag.
// An argument in brackets is optional. A command whose usage line has alternatives or repeats sets its own Args.
func addArgChecks(cmd *cobra.Command) {
	if cmd.Args == nil {
		beforeFlags, _, _ := strings.Cut(cmd.Use, " -")
		most := len(strings.Fields(beforeFlags)) - 1
		cmd.Args = argCount(most-strings.Count(beforeFlags, "["), most)
	}
	for _, sub := range cmd.Commands() {
		addArgChecks(sub)
	}
}

// argCount accepts from least to most arguments, and otherwise fails with the usage line.
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usageError(cmd)
		}
		return nil
	}
}

func usageError(cmd *cobra.Command) error { return fmt.Errorf("usage: %s", cmd.UseLine()) }

// argOrEmpty returns args[i], or "" if there are too few arguments.
func argOrEmpty(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// flagsFromEnvironment sets each flag that is not on the command line from its environment variable, if that
// is set: REFKEEPER_CACHE_SIZE for --cache-size.
func flagsFromEnvironment(cmd *cobra.Command, _ []string) (err error) {
	flags := cmd.Flags()
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "REFKEEPER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := strings.TrimSpace(os.Getenv(variable))
		if value != "" && !flag.Changed && err == nil {
			if err = flags.Set(flag.Name, value); err != nil {
				err = fmt.Errorf("%s: %w", variable, err)
			}
		}
	})
	return err
}
