package cli

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func addRevisionFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("rev", "", "read from this branch, tag or commit instead of the default branch")
}

// download copies a response body to w, and closes the body.
func download(w io.Writer, body io.ReadCloser) error {
	defer body.Close()
	if _, err := io.Copy(w, body); err != nil {
		return fmt.Errorf("the download is incomplete: %w", err)
	}
	return nil
}

// isOutcomeKnown reports whether the server answered a failed request, or never received it.
func isOutcomeKnown(err error) bool {
	return api.ErrorCode(err) != "" || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, api.ErrRedirected)
}

// explainRefUpdateError says in the error if the outcome of a ref update is unknown.
func explainRefUpdateError(err error) error {
	if isOutcomeKnown(err) {
		return err
	}
	return fmt.Errorf(`%w: it is unknown whether the ref moved: see "repo ref list"`, err)
}

// rawStdout returns the standard output without progress handling, for data that may end in a carriage return.
func rawStdout(cmd *cobra.Command) io.Writer {
	if s, ok := cmd.OutOrStdout().(terminalWriter); ok {
		return s.w
	}
	return cmd.OutOrStdout()
}
