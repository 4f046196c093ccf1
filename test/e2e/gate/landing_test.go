package gate

import (
	"net/http"
	"testing"
)

// branchOff pushes a branch with one commit on top of base, which adds a file of its own.
func (u user) branchOff(base, branch string) string {
	u.t.Helper()
	u.git.Run("reset", "--hard", base)
	id := u.git.Commit(branch, "content")
	u.push("HEAD:refs/heads/" + branch)
	return id
}

func (u user) land(source, target, strategy string, status int) string {
	u.t.Helper()
	return u.call(http.MethodPost, "/merges", `{"source":"`+source+`","target":"`+target+`","strategy":"`+strategy+`"}`, status)
}

func TestTheSecondCheckedBranchStillLands(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	agent, ci, lead := admin.issue("agent"), admin.issue("ci"), admin.issue("lead")
	admin.run("protect", "main", "--require-check", "test=ci", "--require-approvals", "1")
	admin.run("visibility", "public")
	base := admin.git.Run("rev-parse", "HEAD")
	first, second := agent.branchOff(base, "first"), agent.branchOff(base, "second")
	contains(t, agent.land("first", "main", "merge", http.StatusForbidden), "the check test by ci is missing")
	for _, id := range []string{first, second} {
		ci.report(id, "success")
		lead.approve(id, "")
	}
	contains(t, lead.land("first", "main", "merge", http.StatusForbidden), "lead is landing it")
	agent.land("first", "main", "merge", http.StatusCreated)
	agent.land("second", "main", "squash", http.StatusCreated)
	contains(t, admin.run("log"), "push (squash of "+second[:12]+")")

	stranger := admin
	stranger.Client = admin.WithToken("")
	source := `"source":"` + second + `"`
	contains(t, stranger.get("/events"), source)
	agent.push(":second")
	contains(t, stranger.get("/events"), `"strategy":"squash"`)
	lacks(t, stranger.get("/events"), source)
}

func TestARebasedCommitIsStillItsPushersWork(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	ann, bob := admin.issue("ann"), admin.issue("bob")
	admin.run("protect", "main", "--require-approvals", "1")
	base := admin.git.Run("rev-parse", "HEAD")
	admin.branchOff(base, "staging")
	ann.branchOff(base, "topic")
	bob.land("topic", "staging", "rebase", http.StatusCreated)
	ann.hasOwnWork(true, "staging", "")
	bob.hasOwnWork(false, "staging", "")
}
