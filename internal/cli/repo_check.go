package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/client"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/units"
	"github.com/refkeeper/refkeeper/internal/wire"
)

func repoCheckCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "check OWNER/NAME|--all",
		Short:   "Verify what the store holds, and name what is damaged",
		Example: "  refkeeper repo check --all",
		Args: func(cmd *cobra.Command, args []string) error {
			if all {
				return takes(0, 0)(cmd, args)
			}
			return takes(1, 1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if all {
				return checkAll(cmd)
			}
			return onRepo(checkOne)(cmd, args)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "check every repository")
	return cmd
}

func check(cmd *cobra.Command, r remote) (wire.Checked, error) {
	return client.Send[wire.Checked](cmd.Context(), r.Client, http.MethodPost, r.path("/check"), struct{}{})
}

func checkOne(cmd *cobra.Command, r remote, _ []string) error {
	checked, err := check(cmd, r)
	if err != nil {
		return err
	}
	return errors.Join(show(cmd, checked, func(t *table) { checkedRows(t, checked) }), verdict(checked))
}

// checkAll goes on past a repository that it cannot check.
func checkAll(cmd *cobra.Command) error {
	c, err := connect(cmd, "")
	if err != nil {
		return err
	}
	listed, err := listAll(cmd.Context(), c)
	if err != nil {
		return err
	}
	results := []wire.Checked{}
	for i, l := range listed {
		fmt.Fprintf(cmd.ErrOrStderr(), "Checking %s (%d of %d)\r", l.Name, i+1, len(listed))
		name, err := repo.ParseName(l.Name)
		if err != nil {
			return err
		}
		var refusal *wire.Error
		switch checked, err := check(cmd, remote{c, name}); {
		case err == nil:
			results = append(results, checked)
		case !errors.As(err, &refusal):
			return err
		case refusal.Code != "not_found": // Otherwise it was deleted meanwhile.
			results = append(results, wire.Checked{Name: l.Name, Problems: []string{"could not be checked: " + err.Error()}})
		}
	}
	return errors.Join(show(cmd, results, func(t *table) { checkedRows(t, results...) }), verdict(results...))
}

func checkedRows(t *table, results ...wire.Checked) {
	for _, checked := range results {
		if len(checked.Problems) == 0 {
			read := fmt.Sprintf("%s, %s, %s", units.Count(checked.Manifests, "manifest"), units.Count(checked.Values, "value"), size(checked.Bytes))
			if checked.LFSObjects > 0 {
				read += fmt.Sprintf("; %s, %s", units.Count(checked.LFSObjects, "LFS object"), size(checked.LFSBytes))
			}
			t.linef("%s: ok (%s)", checked.Name, read)
		}
		for _, problem := range checked.Problems {
			t.linef("%s: %s", checked.Name, problem)
		}
	}
}

func verdict(results ...wire.Checked) error {
	failures := 0
	for _, checked := range results {
		if len(checked.Problems) > 0 {
			failures++
		}
	}
	if failures > 0 {
		return fmt.Errorf("the check failed for %d of %d repositories", failures, len(results))
	}
	return nil
}
