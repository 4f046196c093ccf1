package formats

import (
	"fmt"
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
	if stored := b.keysUnder("forks/"); len(stored) > 0 {
		t.Errorf("a store of format 1 has the keys %v", stored)
	}

	b.released.Stop()
	succeeds(t, node.Command("store", "upgrade", "--yes"))
	harness.Eventually(t, func() error {
		if made, deleted := b.keysUnder("forks/made/"), b.keysUnder("forks/deleted/"); len(made) != 2 || len(deleted) != 1 {
			return fmt.Errorf("the index has %v and %v", made, deleted)
		}
		return nil
	})
}
