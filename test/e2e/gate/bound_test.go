package gate

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// isRefused requires that a push fails for some reasons, and moves no ref.
func (u user) isRefused(refspec string, reasons ...string) {
	u.t.Helper()
	before := u.get("/refs")
	contains(u.t, u.git.Fails("push", u.GitURL(), refspec), reasons...)
	if after := u.get("/refs"); after != before {
		u.t.Fatalf("a refused push changed the refs from %s to %s", before, after)
	}
}

func TestAPushNeedsItsCheckAndApproval(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	agent, ci, ann, bob := admin.issue("agent"), admin.issue("ci"), admin.issue("lead-ann"), admin.issue("lead-bob")
	admin.run("protect", "main", "--require-check", "test=ci", "--require-approvals", "1", "--approver", "lead-*")
	bob.work("topic")
	id := agent.work("topic")
	agent.report(id, "success")
	agent.isRefused("HEAD:main", "the check test by ci is missing", "agent is not named", "1 approval from lead-*")

	admin.run("gc", "--retain", "0s") // The recorded pushers outlive the log.
	ci.report(id, "failure")
	bob.approve(id, "")
	agent.isRefused("HEAD:main", "the check test by ci failed", "lead-bob pushed some of this work")

	ci.report(id, "success")
	ann.approve(id, "")
	ann.isRefused("HEAD:main", "lead-ann")
	bob.run("reviews reject", id)
	admin.isRefused("HEAD:main", "lead-bob rejected it")
	bob.approve(id, "")
	agent.push("HEAD:main")

	agent.work("topic")
	agent.isRefused("HEAD:main", "the check test by ci is missing")
}

func TestAnApprovalStopsCountingOnceItsGiverPushesTheCommit(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	ann := admin.issue("ann")
	admin.run("protect", "main", "--require-approvals", "1")
	fork := admin.fork()
	fork.work("fix")
	ann.hasOwnWork(false, "fix", fork.Name)
	ann.push("HEAD:refs/heads/fix")
	admin.isRefused("HEAD:main", "ann pushed some of this work")
}

func TestEveryWayToMoveARefIsBoundButARestore(t *testing.T) {
	t.Parallel()
	const missing = "the check test by ci is missing"
	admin := newSharedRepository(t)
	ci := admin.issue("ci")
	old := admin.git.Run("rev-parse", "HEAD")
	before := harness.Decode[api.Repository](t, admin.get("")).Seq
	tip := admin.work("main")
	for _, pattern := range []string{"main", "release/*", "refs/tags/v*"} {
		admin.run("protect", pattern, "--require-check", "test=ci")
	}
	id := admin.work("topic")
	admin.git.Run("tag", "-a", "-m", "annotated", "v1")
	refspecs := []string{"HEAD:refs/heads/release/1", "v1", "HEAD:refs/tags/v2"}
	for _, refspec := range refspecs {
		admin.isRefused(refspec, missing)
	}
	admin.isRefused("HEAD^{tree}:refs/tags/v3", "protected ref")
	commit := `{"branch":"main","parent":"` + tip + `","message":"m","changes":[{"path":"new","content":"x"}]}`
	contains(t, admin.call(http.MethodPost, "/commits", commit, http.StatusForbidden), missing)
	contains(t, admin.try("ref move", "main", "topic").Stderr, missing)
	contains(t, admin.try("ref create", "release/2", "topic").Stderr, missing)

	ci.report(id, "success")
	for _, refspec := range refspecs {
		admin.push(refspec)
	}
	admin.run("ref move", "main", "topic")

	admin.call(http.MethodPost, "/restore", `{"ref":"main","seq":`+strconv.FormatUint(before, 10)+`}`, http.StatusOK)
	if got := admin.Refs()["refs/heads/main"]; got != old {
		t.Errorf("the restore left main at %s, want %s", got, old)
	}
}

func TestATokenIssuedThroughAWildcardIsNoChecker(t *testing.T) {
	t.Parallel()
	// On the shared server, the rule of an earlier run of this test would stop the issue of these tokens.
	admin := newRepository(t, harness.Start(t, harness.Options{}), object.SHA1)
	madeUp, ci := admin.issue("platform", "bot-*").issue("bot-ci"), admin.issue("bot-ci")
	admin.run("protect", "main", "--require-check", "test=bot-ci")
	id := admin.work("topic")
	madeUp.report(id, "success")
	admin.isRefused("HEAD:main", "issued through a wildcard")
	ci.report(id, "success")
	madeUp.report(id, "failure")
	admin.push("HEAD:main")
}
