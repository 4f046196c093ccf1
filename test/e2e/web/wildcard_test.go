package web

import (
	"net/http"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestANameThatCameThroughAWildcardIsNotOfferedMerge(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	base := p.branch("main", p.commit("First"), "file", "text")
	p.branch("topic", base, "new", "text")
	p.admin("repo", "protect", p.Name, "main", "--allow", "agent-17")
	agent := p.as("platform", "write", "--may-issue", "agent-*")
	issued := agent.API(http.MethodPost, "/tokens", `{"user": "agent-17", "grants": [{"repo": "`+p.Name+`", "access": "write"}]}`)
	agent.Client = p.WithToken(harness.Decode[api.NewToken](t, string(issued.Body)).Token)
	const compare, reason = "/compare?to=topic", "came through the wildcard of --may-issue agent-*"

	agent.open(compare).contains("only agent-17 may change that branch", reason).offers("Approve Reject")
	if got := agent.API(http.MethodPost, "/repos/"+p.Name+"/merges", `{"source": "topic"}`); got.Status != http.StatusForbidden || !strings.Contains(got.String(), reason) {
		t.Errorf("the merge got %v", got)
	}
	p.as("agent-17", "write").open(compare).offers("Approve Reject Merge")
	p.admin("repo", "protect", p.Name, "main", "--allow", "agent-*")
	agent.open(compare).offers("Approve Reject Merge")
}
