package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

// completionTimeout is how long a press of Tab may wait for the server.
const completionTimeout = 2 * time.Second

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a shell completion script for commands, flags and repository names",
		Long: "Print a shell completion script for commands, flags and repository names.\n\n" +
			"Add the example for your shell to its start-up file. Bash needs the package bash-completion,\n" +
			"and zsh needs compinit. Repositories come from the server that you logged in to, or from REFKEEPER_URL.",
		Example: "  source <(refkeeper completion bash)\n  source <(refkeeper completion zsh)\n  refkeeper completion fish | source",
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			}
			return fmt.Errorf("there is no completion for %q: give bash, zsh or fish", args[0])
		},
	}
}

// addCompletions sets up completion of arguments and flag values for cmd and all its subcommands.
func addCompletions(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeArgument
	}
	for flag, complete := range map[string]cobra.CompletionFunc{
		"access": oneOf("read", "write", "admin"), "object-format": oneOf("sha1", "sha256"),
		"format": oneOf("tar.gz", "zip"), "repo": completeRepository,
	} {
		if cmd.Flags().Lookup(flag) != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag, complete) // It fails only for a missing flag or a second call.
		}
	}
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// completeArgument chooses the completions of an argument by its name in the usage line.
func completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	name := strings.Trim(argOrEmpty(strings.Fields(cmd.Use), 1+len(args)), "[]")
	isChoice := strings.Contains(name, "|") && name == strings.ToLower(name)
	isFurtherFile := len(args) > 0 && strings.Contains(cmd.Use, "FILE]...")
	switch {
	case strings.HasPrefix(name, "OWNER/NAME"):
		return completeRepository(cmd, args, typed)
	case isChoice:
		return oneOf(strings.Split(name, "|")...)(cmd, args, typed)
	case strings.Contains(name, "FILE"), isFurtherFile, slices.Contains([]string{"DIR", "SOURCE", "SRC", "DST"}, name):
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// completeRepository offers at most one page of names, and none if the server does not answer.
func completeRepository(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var page api.Repositories
	if c, err := connect(cmd, ""); err == nil {
		page, _ = c.ListRepositories(ctx, api.ListRepositoriesParams{After: cursorBefore(typed)})
	}
	for _, r := range page.Repositories {
		if strings.HasPrefix(strings.ToLower(r.Name), strings.ToLower(typed)) {
			names = append(names, r.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// cursorBefore returns a list cursor from which the names that begin with prefix come first.
func cursorBefore(prefix string) string {
	prefix = strings.ToLower(prefix)
	if prefix == "" {
		return ""
	}
	last := len(prefix) - 1
	return prefix[:last] + string([]byte{prefix[last] - 1, '~'})
}
