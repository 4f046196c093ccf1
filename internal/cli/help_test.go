package cli

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// recorder stands in for the program. With an empty PATH, nothing else can run.
const recorder = `refkeeper() { printf '%s\0' called "$@" >>"$HOME/calls"; }; : >events.txt; `

// argumentsIn lets a real shell split an example.
func argumentsIn(t *testing.T, example string) []string {
	t.Helper()
	dir := t.TempDir()
	shell := exec.Command("bash", "--norc", "-c", recorder+example)
	shell.Dir, shell.Env = dir, []string{"HOME=" + dir, "PATH=" + dir}
	output, _ := shell.CombinedOutput() // The other programs of a pipeline are missing.
	calls, err := os.ReadFile(filepath.Join(dir, "calls"))
	if err != nil {
		t.Fatalf("%s does not call refkeeper: %s", example, output)
	}
	return strings.Split(strings.TrimSuffix(string(calls), "\x00"), "\x00")[1:]
}

// parse does all that comes before a command runs.
func parse(args []string) (*cobra.Command, error) {
	cmd, rest, err := rootCommand().Find(args)
	if err = errors.Join(err, cmd.ParseFlags(rest)); err != nil {
		return cmd, err
	}
	return cmd, errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walk(sub, visit)
	}
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	walk(rootCommand(), func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		var help strings.Builder
		code := Run(t.Context(), append(strings.Fields(path)[1:], "--help"), nil, &help, io.Discard)
		if code != 0 || cmd.Short == "" || cmd.Example == "" || !strings.Contains(help.String(), "Examples:\n"+cmd.Example) {
			t.Errorf("%s --help: status %d, and no summary or no examples in:\n%s", path, code, &help)
		}
		for example := range strings.Lines(cmd.Example) {
			found, err := parse(argumentsIn(t, example))
			if err != nil || found.HasSubCommands() || !strings.HasPrefix(found.CommandPath()+" ", path+" ") {
				t.Errorf("the example of %s runs %s: %v\n%s", path, found.CommandPath(), err, example)
			}
		}
	})
}

func TestMistakesDoNotParse(t *testing.T) {
	for _, line := range []string{
		"repo frobnicate", "repo create", "repo create a/b --private", "serve --cache-size lots", "version now",
		"repo commit a/b --from main --orphan", "help frobnicate", "help repo frobnicate", "completion",
	} {
		if _, err := parse(strings.Fields(line)); err == nil {
			t.Errorf("%s parses", line)
		}
	}
}
