package upkeep

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestItsMakerMayNotDeleteAForkThatAnAdminConfigured(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Start(t, harness.Options{Args: []string{"--webhook-allow", "127.0.0.1"}}))
	p.commit("1")
	fork := p.another()
	ana := p.user("ana", p.grant("write"), fork.grant("write"))
	answer[api.Repository](t, p.forkAs(ana, fork, ""))
	isRefused := func(reason string) {
		t.Helper()
		response := ana.API(http.MethodDelete, fork.path(""), "")
		refused(t, response, "forbidden")
		mentions(t, response.String(), reason)
	}

	fork.run("protect", "main")
	isRefused("has rules")
	fork.run("unprotect", "main")
	fork.run("visibility", "public")
	isRefused("is public")
	fork.run("visibility", "private")
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	hook := answer[api.Webhook](t, p.server.API(http.MethodPost, fork.path("/webhooks"), `{"url": "`+receiver.URL+`"}`))
	isRefused("has webhooks")
	answer[api.Webhook](t, p.server.API(http.MethodDelete, fork.path("/webhooks/"+hook.ID), ""))
	answer[api.Repository](t, ana.API(http.MethodDelete, fork.path(""), ""))
}

func TestTheHintAfterARestoreSaysIfItUndoesMore(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	commit := p.commit("1")
	p.branch(commit, "agent/a", "agent/b")
	before := p.seq()
	hintOf := func(args ...string) string {
		_, hint, _ := strings.Cut(p.run("restore", append([]string{"--to", before}, args...)...), "To undo that, ")
		return strings.TrimSpace(hint)
	}

	p.prune("*")
	equal(t, "after a prune's undo", hintOf("--ref", "pruned:*"), "delete the refs that are listed above.")
	for _, args := range [][]string{{"--ref", "agent/*"}, nil} {
		p.branch("", "agent/a", "agent/b")
		want := "along with any later pushes, run the restore with --to " + p.seq()
		if args != nil {
			want += " --ref 'agent/*'"
		}
		equal(t, "after two refs", hintOf(args...), want)
		p.branch("", "agent/a")
		want = "run the restore with --to " + p.seq() + " --ref refs/heads/agent/a"
		equal(t, "after one ref", hintOf(args...), want)
	}
}
