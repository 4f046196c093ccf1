package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func addYesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask")
}

// onTerminal reports whether a person can answer. A command that scripts have
// always run without --yes asks only then.
func onTerminal(cmd *cobra.Command) bool {
	file, ok := cmd.InOrStdin().(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// confirm asks a question, and fails with the refusal unless the answer is yes or
// one of the other answers.
func confirm(cmd *cobra.Command, question, refusal string, otherAnswers ...string) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", question)
	select {
	case <-cmd.Context().Done():
		return cmd.Context().Err()
	case answer := <-readLine(cmd.InOrStdin()):
		given := func(word string) bool { return strings.EqualFold(strings.TrimSpace(answer), word) }
		if given("y") || given("yes") || slices.ContainsFunc(otherAnswers, given) {
			return nil
		}
	}
	return fmt.Errorf("%s: answer y, or pass --yes", refusal)
}

// readLine does not keep Ctrl-C waiting for the terminal.
func readLine(r io.Reader) <-chan string {
	line := make(chan string, 1)
	go func() {
		scanner := bufio.NewScanner(r)
		scanner.Scan()
		line <- scanner.Text()
	}()
	return line
}
