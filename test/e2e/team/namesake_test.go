package team

import (
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestAnIssuerGainsNothingByChoosingAName(t *testing.T) {
	p := newProject(t, harness.Shared(t))
	p.admin("repo", "protect", p.Name, "main", "--allow", "ana", "--allow", "agent-*")
	p.git.Commit("file", "second")
	anyName := p.as("platform", "write", "--may-issue", "*")
	anyName.issue("ana").isRefused("may be changed only by", "main")
	anyName.issue("platform", "--may-issue", "agent-*").issue("agent-1").isRefused("may be changed only by", "main")
	p.as("platform", "write", "--may-issue", "agent-*").issue("agent-1").push("main")

	owner, _, _ := strings.Cut(p.Name, "/")
	platform := p.platformFor(owner + "/*")
	ana := p.as("ana", "write", "--repo", owner+"/*")
	namesake := platform.issue("ana", "--repo", owner+"/*")
	harness.Succeeds(t, ana.command("repo", "fork", p.Name, owner+"/real"))
	harness.Succeeds(t, namesake.command("repo", "fork", p.Name, owner+"/other"))
	p.requireContains(namesake.command("repo", "delete", owner+"/real", "--yes").Stderr, "has no admin access")
	harness.Succeeds(t, platform.issue("ana", "--repo", owner+"/*").command("repo", "delete", owner+"/other", "--yes"))
}
