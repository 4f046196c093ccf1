package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/client"
	"github.com/refkeeper/refkeeper/internal/wire"
)

func repoDeleteCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "delete OWNER/NAME",
		Short:   "Delete a repository; it can be undeleted within the retention period",
		Example: "  refkeeper repo delete team/old --yes",
		Args:    takes(1, 1),
		RunE: onRepo(func(cmd *cobra.Command, r remote, _ []string) error {
			if !yes {
				if err := confirmDeletion(cmd, r); err != nil {
					return err
				}
			}
			deleted, err := client.Send[wire.Repository](cmd.Context(), r.Client, http.MethodDelete, r.path(""), struct{}{})
			if err != nil {
				return err
			}
			return show(cmd, deleted, func(t *table) {
				t.linef("Deleted %s. To bring it back: refkeeper repo undelete %[1]s", deleted.Name)
			})
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func confirmDeletion(cmd *cobra.Command, r remote) error {
	found, err := client.Get[wire.Repository](cmd.Context(), r.Client, r.path(""))
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Delete %s (%s)? [y/N] ", found.Name, size(found.Size))
	select {
	case <-cmd.Context().Done():
		return cmd.Context().Err()
	case answer := <-readLine(cmd.InOrStdin()):
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" || answer == strings.ToLower(found.Name) {
			return nil
		}
	}
	return errors.New("nothing was deleted: answer y, or pass --yes")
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
