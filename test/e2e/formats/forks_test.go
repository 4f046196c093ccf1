package formats

import (
	"fmt"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestForksOfFormat1AreListedAndCannotExpire(t *testing.T) {
	const early, late = "team/early", "team/late"
	b := newSharedBucket(t)
	must(t, b.tryPush(b.released, app, 100))
	b.fork(b.released, app, early)
	node := b.serve()
	expectText(t, node.Command("repo", "fork", app, late, "--expires", "1h").Stderr, "refkeeper store upgrade")
	succeeds(t, node.Command("repo", "fork", app, late, "--at", "1"))
	succeeds(t, b.released.Command("repo", "check", late))
	expectText(t, succeeds(t, node.Command("repo", "forks", app)), early, late)
	succeeds(t, node.Command("repo", "delete", late, "--yes"))
	if stored := b.keysUnder("catalogue/"); len(stored) > 0 {
		t.Errorf("a store of format 1 has the keys %v", stored)
	}

	b.released.Stop()
	succeeds(t, node.Command("store", "upgrade", "--yes"))
	harness.Eventually(t, func() error {
		if len(b.keysUnder("catalogue/complete")) == 0 {
			return fmt.Errorf("the catalogue has only %v", b.keysUnder("catalogue/"))
		}
		return nil
	})
	if forks := succeeds(t, node.Command("repo", "forks", app)); !strings.Contains(forks, early) || strings.Contains(forks, late) {
		t.Errorf("after the upgrade, the forks are:\n%s", forks)
	}
	expectText(t, succeeds(t, node.Command("repo", "list")), app, early)
	expectText(t, succeeds(t, node.Command("repo", "list", "--deleted")), late, "admin")
}
