package stock_test

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/stock"
)

func TestOnlyAGitThatAbortsRefusesTheMerge(t *testing.T) {
	for signal, refuses := range map[string]bool{"ABRT": true, "KILL": false} {
		// A child process writes the script, so that no other test's child inherits it while it is open.
		script := filepath.Join(t.TempDir(), "git")
		if err := exec.Command("sh", "-c", `printf '#!/bin/sh\nkill -%s $$\n' "$1" >"$0" && chmod +x "$0"`, script, signal).Run(); err != nil {
			t.Fatal(err)
		}
		view, err := stock.NewView(t.TempDir(), object.SHA1)
		if err != nil {
			t.Fatal(err)
		}
		id := gittest.Tree(object.SHA1).ID
		_, err = stock.New(script).MergeTree(t.Context(), view, id, id)
		if err == nil || errors.Is(err, stock.ErrMergeAborted) != refuses {
			t.Errorf("after SIG%s: got %v", signal, err)
		}
	}
}
