// Package cli is the command line: a thin file for each subcommand.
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
	failed      = 1
	interrupted = 130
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
		return interrupted
	}
	fmt.Fprintln(stderr, "refkeeper:", protocol.OneLine(err.Error()))
	return failed
}

func rootCommand() *cobra.Command {
	root := group("refkeeper", "A Git server whose repositories live in an object store",
		serveCommand(), repoCommand(), tokenCommand(), keyCommand(), webhookCommand(), storeCommand(),
		bookieCommand(), ledgerCommand(), doctorCommand(), versionCommand(), completionCommand())
	root.SilenceUsage, root.SilenceErrors = true, true
	root.PersistentPreRunE = refuseEmptyFlags
	root.Version = thisBuild().String()
	addCompletions(root)
	addHelp(root)
	return root
}

// takes accepts between least and most arguments, and otherwise shows the usage line.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// fromEnvironment gives each flag that was not typed the value of its variable, if
// that is set: REFKEEPER_CACHE_SIZE for --cache-size.
func fromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "REFKEEPER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := strings.TrimSpace(os.Getenv(variable)); value != "" && !flag.Changed && err == nil {
			if err = flags.Set(flag.Name, value); err != nil {
				err = fmt.Errorf("%s: %w", variable, err)
			}
		}
	})
	return err
}
