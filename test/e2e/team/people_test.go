package team

import (
	"net/http"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// following returns the project as the holder of a token that follows a user.
func (p project) following(user string) project {
	p.t.Helper()
	return p.with(strings.TrimSpace(p.admin("token", "create", "--user", user)))
}

func TestATeamsGrantsAndRulesReachItsMembersUntilTheyLeave(t *testing.T) {
	p := newProject(t, harness.Start(t, harness.Options{}.WithSSH()))
	p.admin("user", "add", "ana")
	p.admin("user", "add", "bo")
	p.admin("team", "add", "eng/core", "ana")
	p.admin("grant", "add", "team:eng/core", "--repo", p.Name, "--access", "write")
	p.admin("grant", "add", "user:bo", "--repo", p.Name, "--access", "write")
	p.admin("repo", "protect", p.Name, "main", "--allow", "Team:eng/core", "--require-check", "test=team:eng/*")
	p.requireContains(p.admin("user", "show", "ana"), "write "+p.Name+", from team:eng/core")
	ana, bo := p.following("ana"), p.following("bo")
	key := harness.NewKey(t)
	ana.AddKey(key, api.NewCredential{})
	ssh := harness.NewSSH(t, p.server, key)

	commit := p.git.Commit("file", "second")
	bo.push("main:refs/heads/topic")
	harness.Succeeds(t, bo.command("repo", "checks", "report", p.Name, commit, "test", "success"))
	ana.isRefused("bo is not named by the rule", "main")
	harness.Succeeds(t, ana.command("repo", "checks", "report", p.Name, commit, "test", "success"))
	bo.isRefused("may be changed only by team:eng/core", "main")
	p.git.With(ssh.Env()).Run("push", p.server.SSHURL(p.Name), "main")

	action := harness.Decode[struct{ Header map[string]string }](t, harness.Succeeds(t, ssh.Try(nil, "git-lfs-authenticate "+p.Name+" download")))
	lfs := p.with(strings.TrimPrefix(action.Header["Authorization"], "Bearer "))
	status := func(as project) int { return as.API(http.MethodGet, "/repos/"+p.Name, "").Status }
	polled := make(chan harness.Response, 1)
	go func() {
		response, _ := ana.Try(harness.Request{Method: http.MethodGet, Path: api.Prefix + "/repos/" + p.Name + "/events?after=now&wait=20s"})
		polled <- response // A request that failed has no status.
	}()
	before := status(lfs)
	p.requireContains(p.admin("team", "list", "eng/core"), "ana")
	p.admin("team", "remove", "eng/core", "ana")
	if poll := <-polled; before != http.StatusOK || status(lfs) != http.StatusNotFound || poll.Status != http.StatusNotFound {
		t.Errorf("the LFS token got %d and then %d, and the long poll %v", before, status(lfs), poll)
	}

	p.admin("user", "disable", "ana")
	p.requireContains(ana.API(http.MethodGet, "/user", "").String(), "HTTP 401", "the user ana is disabled")
	p.requireContains(ssh.Try(nil, "git-upload-pack "+p.Name).Stderr, "the user ana is disabled")
}

func TestOnlyLeavingOutEveryGrantMakesATokenFollowItsUser(t *testing.T) {
	p := newProject(t, harness.Shared(t))
	user := harness.UniqueName()
	p.admin("user", "add", user)
	p.requireContains(p.command("token", "create", "--user", user, "--access", "read").Stderr, "give --repo")
	p.requireContains(p.API(http.MethodPost, "/tokens", `{"user": "`+user+`", "grants": []}`).String(), "HTTP 400", "grants is empty")

	old := p.following(user)
	successor := p.with(strings.TrimSpace(harness.Succeeds(t, old.command("token", "rotate"))))
	revoked := p.admin("token", "revoke", old.Token)
	caller := harness.Decode[api.Caller](t, successor.API(http.MethodGet, "/user", "").Body)
	if caller.User != user || !caller.FollowsUser {
		t.Errorf("the successor is %+v", caller)
	}
	p.requireContains(revoked, "successors still work: "+caller.Credential)
}
