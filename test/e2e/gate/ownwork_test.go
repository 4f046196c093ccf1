package gate

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// hasOwnWork has u approve a revision, and requires that the approval is marked or is not.
func (u user) hasOwnWork(want bool, revision, source string) {
	u.t.Helper()
	if got := u.approve(revision, source); got.OwnWork != want {
		u.t.Errorf("the approval of %s by %s has own_work %v", revision, got.User, got.OwnWork)
	}
}

func TestTheLogShowsOwnWork(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	ann, bob, eve := admin.issue("ann"), admin.issue("bob"), admin.issue("eve")
	eve.work("main")
	first := admin.git.Commit("file", "below the tip of its push")
	ann.work("ann")
	admin.git.Run("reset", "--hard", first)
	bob.work("topic")
	eve.work("later")
	for range 40 { // The search must go on past its first probe.
		admin.report("main", "pending")
	}
	ann.hasOwnWork(true, "topic", "")
	bob.hasOwnWork(true, "topic", "")
	eve.hasOwnWork(false, "topic", "")
	contains(t, admin.run("reviews", "topic"), "own work")

	admin.push(first + ":main")
	ann.hasOwnWork(false, "topic", "")
}

func TestOwnWorkDeepInALargePush(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	ann := admin.issue("ann")
	var stream strings.Builder
	stream.WriteString("reset refs/heads/long\nfrom refs/heads/main\n")
	for i := range 1100 {
		fmt.Fprintf(&stream, "commit refs/heads/long\ncommitter A <a@example.com> %d +0000\ndata 0\n", 2_000_000_000+i)
	}
	admin.git.Pipe([]byte(stream.String()), "fast-import", "--quiet")
	ann.push("long")
	ann.hasOwnWork(true, "long~1050", "")
}

func TestOwnWorkInAFork(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	ann, bob, eve := admin.issue("ann"), admin.issue("bob"), admin.issue("eve")
	bob.work("base")
	fork := ann.fork()
	id := fork.work("fix")
	admin.git.Run("reset", "--hard", "HEAD~2")
	eve.work("main") // The fork lacks the target's tip.

	ann.hasOwnWork(true, "fix", fork.Name)
	bob.hasOwnWork(true, "fix", fork.Name)
	eve.hasOwnWork(false, "fix", fork.Name)
	contains(t, admin.run("reviews", "fix", "--source-repository", fork.Name), "eve")
	lacks(t, fork.get("/commits/fix/reviews"), "eve")

	// Approving again does not help once someone else has pushed the commit to the repository.
	admin.push(id + ":refs/heads/copy")
	ann.hasOwnWork(true, "copy", "")

	fork.work("other")
	body := `{"state":"approve","source_repository":"` + fork.fork().Name + `"}`
	contains(t, ann.call(http.MethodPost, "/commits/other/reviews", body, http.StatusConflict), "does not show who pushed")
}
