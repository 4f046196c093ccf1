package gate

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestReportsAreListedAndLogged(t *testing.T) {
	t.Parallel()
	admin := newRepository(t, harness.Shared(t), object.SHA256)
	ci, lead := admin.issue("ci"), admin.issue("lead")
	id := admin.work("agent/x")
	ci.report("agent/x", "pending")
	ci.run("checks report", "agent/x", "test", "Success", "--url", "https://ci.example.com/7", "--description", "all\x1b[2J passed")
	lead.report("agent%2Fx", "failure")
	lead.run("reviews reject", id[:8], "--note", "not yet")
	lead.run("reviews approve", "agent/x", "--into", "release")

	checks := harness.Decode[[]api.Check](t, admin.run("checks list", "agent/x", "--json"))
	if len(checks) != 2 || checks[0].User != "ci" || checks[0].State != "success" || checks[0].Commit != id || checks[1].State != "failure" {
		t.Errorf("the checks are %+v", checks)
	}
	table := admin.run("checks", "agent/x")
	contains(t, table, "https://ci.example.com/7")
	lacks(t, table, "\x1b")
	contains(t, admin.run("reviews", "agent/x"), "refs/heads/main", "reject", "not yet", "refs/heads/release", "approve")
	contains(t, admin.get("/commits/main/checks"), `"checks":[]`)
	for _, command := range []string{"log", "events"} {
		contains(t, admin.run(command), "check test: pending", "check test: success", "review: reject", "refs/heads/release")
	}
	contains(t, admin.get("/events"), `"type":"check"`, `"url":"https://ci.example.com/7"`, `"type":"review"`, `"note":"not yet"`)
}

func TestABranchMayBeNamedLikeTheRoute(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	admin.push("HEAD:refs/tags/agent")
	for _, branch := range []string{"agent/checks", "a/b/reviews"} {
		id := admin.work(branch)
		if got := harness.Decode[api.Commit](t, admin.get("/commits/"+branch)); got.ID != id {
			t.Errorf("%s is %+v, want %s", branch, got, id)
		}
		admin.report(branch, "success")
		contains(t, admin.get("/commits/"+branch+"/checks"), id)
	}
	admin.report("agent", "pending")
	contains(t, admin.run("checks list", "agent"), "pending")
}

func TestBadReportsAreRefused(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	for _, c := range []struct{ path, body, message string }{
		{"checks", `{"state":"success"}`, "name"},
		{"checks", `{"name":"a\u0000b","state":"success"}`, "name"},
		{"checks", `{"name":"test","state":"ok"}`, "pending, success, failure"},
		{"checks", `{"name":"test","state":"success","url":"javascript://a/b"}`, "http or https"},
		{"checks", `{"name":"test","state":"success","description":"a\u0000b"}`, "NUL"},
		{"reviews", `{"state":"approve","note":"` + strings.Repeat("x", 4001) + `"}`, "4000"},
		{"reviews", `{"state":"approve","target":"a..b"}`, "invalid ref name"},
		{"reviews", `{}`, "approve, reject"},
	} {
		contains(t, admin.call(http.MethodPost, "/commits/main/"+c.path, c.body, http.StatusBadRequest), c.message)
	}
	admin.call(http.MethodPost, "/commits/no/such/reviews", `{"state":"approve"}`, http.StatusNotFound)
	lacks(t, admin.get("/log"), `"check"`, `"review"`)
}

func TestConcurrentReportsShareBatches(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	const clients = 64
	var group sync.WaitGroup
	for i := range clients {
		group.Go(func() {
			admin.API(http.MethodPost, "/repos/"+admin.Name+"/commits/main/checks", fmt.Sprintf(`{"name":"%d","state":"success"}`, i))
		})
	}
	group.Wait()
	if got := len(harness.Decode[api.Checks](t, admin.get("/commits/main/checks")).Checks); got != clients {
		t.Errorf("%d of %d checks arrived", got, clients)
	}
	if changes := harness.Decode[api.Repository](t, admin.get("")).Seq; changes >= clients {
		t.Errorf("%d reports took %d changes", clients, changes)
	}
}

func TestStrangersSeeNoReportsOfHiddenCommits(t *testing.T) {
	t.Parallel()
	admin := newSharedRepository(t)
	admin.run("visibility", "public")
	admin.report("main", "pending")
	hidden := admin.work("topic")
	fork := admin.fork()
	fork.run("visibility", "public")
	admin.report("topic", "failure")
	admin.run("reviews reject", "topic", "--note", "leaks a password")
	admin.push(":topic")

	stranger := admin
	stranger.Client = admin.WithToken("")
	for _, path := range []string{"/log", "/events"} {
		contains(t, admin.get(path), "failure", "password")
		contains(t, stranger.get(path), "pending")
		lacks(t, stranger.get(path), "failure", "password")
	}
	stranger.call(http.MethodGet, "/commits/"+hidden+"/checks", "", http.StatusNotFound)
	lacks(t, stranger.get("/commits/topic/reviews?source_repository="+fork.Name), "password")
	stranger.call(http.MethodGet, "/commits/main/checks?source_repository="+admin.fork().Name, "", http.StatusUnauthorized)
}

func TestFormat1RefusesGatesAndReports(t *testing.T) {
	t.Parallel()
	released := harness.Start(t, harness.Options{Program: harness.ReleasedBinary(t)})
	released.Stop()
	admin := newRepository(t, harness.Start(t, harness.Options{Store: released.Options.Store}), object.SHA1)
	for path, body := range map[string]string{
		"/rules":                `{"ref":"main","require_approvals":1}`,
		"/commits/main/checks":  `{"name":"test","state":"success"}`,
		"/commits/main/reviews": `{"state":"approve"}`,
	} {
		contains(t, admin.call(http.MethodPost, path, body, http.StatusConflict), "store upgrade")
	}
	admin.run("protect", "main", "--no-checks", "--require-approvals", "0")
	contains(t, admin.get("/commits/main/checks"), `"checks":[]`)
}
