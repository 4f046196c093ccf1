package upkeep

import (
	"net/http"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestASquashedBranchCountsAsMergedWhileItsResultIsOnTheDefaultBranch(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	base := p.commit("base")
	for _, name := range []string{"first", "second", "open"} {
		p.branch(p.git.Commit(name, "text"), "agent/"+name)
		p.git.Run("reset", "--hard", base)
	}
	first := asJSON[api.Landed](p, "merge", "agent/first", "--strategy", "squash").Commit.ID
	p.run("merge", "agent/second", "--strategy", "squash")
	p.git.Run("fetch", p.remote.GitURL(), "main")

	const request = `{"ref": "agent/*", "merged": true, "dry_run": true}`
	expectPruned(t, p.pruneAs(p.server.Client, request), "agent/first agent/second", "")

	p.branch(first, "main")
	p.run("compact", "--full") // This drops the second result.
	expectPruned(t, p.pruneAs(p.server.Client, request), "agent/first", "")
}

func TestAnUndeletedRepositoryKeepsItsChecksAndAForkHasNone(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	p.commit("1")
	const route = "/commits/main/checks"
	answer[any](t, p.server.API(http.MethodPost, p.path(route), `{"name": "test", "state": "success"}`))
	fork, back := p.fork(), p.another()
	p.run("delete", "--yes")
	p.run("undelete", "--as", back.name)
	equal(t, "the fork's checks", len(answer[api.Checks](t, p.server.API(http.MethodGet, fork.path(route), "")).Checks), 0)
	equal(t, "the undeleted checks", len(answer[api.Checks](t, p.server.API(http.MethodGet, back.path(route), "")).Checks), 1)
}
