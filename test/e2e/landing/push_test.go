package landing

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// land pushes the clone's HEAD to refs/land/main, and returns all that git prints.
func (p project) land(flags ...string) string {
	p.t.Helper()
	result := p.git.Try(append([]string{"push", "origin", "HEAD:refs/land/main"}, flags...)...)
	harness.Succeeds(p.t, result)
	if strings.Contains(result.Stderr, "error") {
		p.t.Errorf("git reports an error: %v", result)
	}
	return result.Stderr
}

func TestPushToLand(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{}.WithSSH())
	key := harness.NewKey(t)
	server.For(t).AddKey(key, api.NewCredential{User: "ana", Grants: []api.Grant{{Repo: "*", Access: "write", Ref: "main"}}})
	for _, transport := range []string{"HTTP", "SSH"} {
		t.Run(transport, func(t *testing.T) {
			p := newProject(t, server, object.SHA1)
			if transport == "SSH" {
				p.git = p.git.With(harness.NewSSH(t, server, key).Env())
				p.git.Run("remote", "set-url", "origin", server.SSHURL(p.remote.Name))
			}
			first := p.commit("One", "echo 1 >mine")
			contains(t, p.land(), "Landed on main as "+first, "HEAD -> main")
			equal(t, "the tracking ref", p.git.Run("rev-parse", "origin/main"), first)

			// The clone goes on changing one line, and never fetches what others have landed.
			must(p.api.CreateCommit(t.Context(), p.remote.Name, p.editLine(7, "theirs")))(t)
			p.commit("Two", "echo 2 >mine")
			printed := p.land()
			contains(t, printed, "Landed on main as "+p.remote.Refs()["refs/heads/main"])
			p.commit("Three", "echo 3 >mine")
			p.land()
			p.commit("Four", "echo 4 >mine")
			p.commit("Five", "echo 5 >mine")
			p.land("-o", "strategy=squash", "-o", "message=Four and five")
			contains(t, p.land(), "has landed on main already")

			p.commit("Six", "sed -i s/'line 7\\.'/mine/ lines")
			contains(t, p.git.Fails("push", "origin", "HEAD:refs/land/main"), `CONFLICT  "lines"`, "remote rejected")
			equal(t, "the history", p.subjects(), []string{"One", "theirs", "Two", "Three", "Four and five"})
			equal(t, "refs", len(p.remote.Refs()), 1)
		})
	}
}

func TestALandingAmongOtherCommands(t *testing.T) {
	p := sharedProject(t)
	tip := p.branch("main", p.base, "echo ours >file")
	p.git.Run("checkout", "--quiet", p.base)
	clashing := p.commit("Clash", "echo theirs >file")
	p.git.Fails("push", "--atomic", "origin", "HEAD:refs/land/main", "HEAD:refs/heads/topic")
	equal(t, "refs after an atomic push", p.remote.Refs(), harness.Refs{"refs/heads/main": tip})
	p.git.Fails("push", "origin", "HEAD:refs/land/main", "HEAD:refs/heads/topic")
	equal(t, "refs", p.remote.Refs(), harness.Refs{"refs/heads/main": tip, "refs/heads/topic": clashing})

	p.git.Run("checkout", "--quiet", p.base)
	source := p.commit("Fine", "echo 1 >other")
	contains(t, p.git.Fails("push", "origin", "HEAD:refs/land/main", "HEAD:refs/land/topic"), "only one ref")
	contains(t, p.git.Fails("push", "origin", "HEAD:refs/land/mian"), `no branch "mian"`)
	contains(t, p.git.Fails("push", "-o", "strategy=best", "origin", "HEAD:refs/land/main"), "merge, squash, rebase or ff")
	p.land("-o", "strategy=merge", "HEAD:refs/tags/v1")
	equal(t, "the parents", p.git.Run("log", "-1", "--format=%P", p.main()), tip+" "+source)

	entry := must(p.api.GetLog(t.Context(), p.remote.Name, api.GetLogParams{Limit: 1}))(t).Entries[0]
	equal(t, "the updates of one transaction", len(entry.Updates), 2)
	equal(t, "the log", entry.Landing, api.Landing{Ref: "refs/heads/main", Strategy: "merge", Source: source})
}

func TestTheFirstPushMayBeALanding(t *testing.T) {
	t.Parallel()
	remote := harness.Shared(t).NewRemote(object.SHA1)
	git := harness.NewGit(t, 2).Init(object.SHA1)
	first := git.Commit("file", "1")
	git.Run("push", remote.GitURL(), "HEAD:refs/land/main")
	equal(t, "refs", remote.Refs(), harness.Refs{"refs/heads/main": first})
}

func TestRefsUnderLandCanBeFetchedAndDeleted(t *testing.T) {
	p := sharedProject(t)
	created := p.remote.API(http.MethodPut, "/repos/"+p.remote.Name+"/refs/land/main", `{"new": "main"}`)
	equal(t, "the status", created.Status, http.StatusCreated)
	p.git.Run("fetch", "origin", "refs/land/main")
	equal(t, "the fetched ref", p.git.Run("rev-parse", "FETCH_HEAD"), p.base)
	landed := p.commit("One", "echo 1 >one")
	p.land()
	equal(t, "refs", p.remote.Refs(), harness.Refs{"refs/heads/main": landed, "refs/land/main": p.base})
	p.git.Run("push", "origin", ":refs/land/main")
	equal(t, "refs", p.remote.Refs(), harness.Refs{"refs/heads/main": landed})
}

func TestALandingKeepsToRulesAndLocks(t *testing.T) {
	p := sharedProject(t)
	lock := p.as("holder", "").remote.Do(harness.Request{
		Method: http.MethodPost, Path: "/" + p.remote.Name + ".git/info/lfs/locks", Body: []byte(`{"path": "lines"}`),
		Header: http.Header{"Content-Type": {"application/vnd.git-lfs+json"}},
	})
	equal(t, "the status of the lock", lock.Status, http.StatusCreated)
	agent := p.as("agent", "")
	must(agent.api.CreateCommit(t.Context(), p.remote.Name, p.addFile("one")))(t)
	_, err := agent.api.CreateCommit(t.Context(), p.remote.Name, p.editLine(1, "locked"))
	refused(t, err, "locked", "holder")
	p.pushAs("holder", "refs/heads/held", p.base, "echo held >>lines")
	for _, strategy := range []string{"merge", "squash", "rebase"} {
		agent.merge(api.NewMerge{Source: "held", Strategy: strategy, DryRun: true})
	}

	must(p.api.Protect(t.Context(), p.remote.Name, api.Rule{Ref: "main", Allow: []string{"lead"}}))(t)
	_, err = agent.api.CreateCommit(t.Context(), p.remote.Name, p.addFile("two"))
	refused(t, err, "protected", "only by lead")
	must(p.as("lead", "").api.CreateCommit(t.Context(), p.remote.Name, p.addFile("three")))(t)
	equal(t, "the history", p.subjects(), []string{"one", "three"})
}

func TestOfTwoCheckedBranchesBothLand(t *testing.T) {
	p := sharedProject(t)
	p.branch("one", p.base, "sed -i s/'line 1\\.'/one/ lines")
	p.branch("two", p.base, "sed -i s/'line 99\\.'/two/ lines")
	must(p.api.Protect(t.Context(), p.remote.Name, api.Rule{Ref: "main", RequireChecks: []api.RequiredCheck{{Name: "test", User: "ci"}}}))(t)
	ci := p.as("ci", "")
	for _, branch := range []string{"one", "two"} {
		request := api.NewMerge{Source: branch, Strategy: "rebase"}
		_, err := p.tryMerge(request)
		refused(t, err, "protected", "test")
		must(ci.api.ReportCheck(t.Context(), p.remote.Name, branch, api.NewCheck{Name: "test", State: "success"}))(t)
		p.merge(request)
	}
	_, err := p.api.CreateCommit(t.Context(), p.remote.Name, p.addFile("unchecked"))
	refused(t, err, "protected", "on a new branch")
	equal(t, "the history", p.subjects(), []string{"one 1", "two 1"})
}

func TestAStaleCloneDoesNotSendTheHistoryAgain(t *testing.T) {
	p := sharedProject(t)
	grow := func(git harness.Git, commits int) {
		commit := "commit refs/heads/main\ncommitter A <a@example.test> 1 +0000\ndata 0\n"
		git.Pipe([]byte("reset refs/heads/main\nfrom refs/heads/main^0\n"+strings.Repeat(commit, commits)), "fast-import", "--quiet")
		git.Run("push", "origin", "main")
	}
	grow(p.git, 1000)
	const behind = 50
	grow(p.git.Clone(p.remote), behind)
	harness.Succeeds(t, p.server.Command("repo", "compact", p.remote.Name, "--full"))
	p.commit("One", "echo 1 >one")
	_, total, _ := strings.Cut(p.land("--progress"), "Total ")
	if sent := must(strconv.Atoi(strings.Fields(total)[0]))(t); sent > 3+behind {
		t.Errorf("git sent %d objects for one commit", sent)
	}
}
