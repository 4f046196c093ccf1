package upkeep

import (
	"context"
	"log/slog"
	"net/http"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// recordLandings publishes, from a node of its own, that each source commit has landed on main as its result.
func (p project) recordLandings(bucket s3test.Bucket, results map[string]string) {
	t := p.t
	git, err := stock.Find(t.Context())
	disktest.Must(t, err)
	config := node.Defaults()
	config.CacheDir = t.TempDir()
	n, err := node.Start(t.Context(), bucket.Open(t), git, config, slog.New(slog.DiscardHandler))
	disktest.Must(t, err)
	defer func() { disktest.Must(t, n.Close()) }()
	binding, err := names.Load(t.Context(), n.Store, p.name)
	disktest.Must(t, err)
	parse := func(text string) object.ID {
		id, err := object.SHA1.ParseID(text)
		disktest.Must(t, err)
		return id
	}
	landed := map[object.ID]object.ID{}
	for source, result := range results {
		landed[parse(source)] = parse(result)
	}
	_, err = n.Registry.Repo(binding.ID).Publish(t.Context(), publish.Change{Apply: func(ctx context.Context, draft *publish.Draft) error {
		annotations, err := draft.Annotations(ctx)
		if err != nil {
			return err
		}
		for source, result := range landed {
			annotations.SetLanding(annotation.LandingKey{Target: draft.Head, Request: string(source)}, annotation.Landing{New: result, Seq: draft.Seq})
		}
		draft.Commit(manifest.Transaction{Action: manifest.Push})
		return nil
	}})
	disktest.Must(t, err)
}

func TestASquashedBranchCountsAsMergedWhileItsResultIsOnTheDefaultBranch(t *testing.T) {
	t.Parallel()
	bucket := s3test.MinIO(t).Bucket(t)
	p := newProject(t, harness.Start(t, onBucket(bucket)))
	base := p.commit("base")
	tips := map[string]string{}
	for _, name := range []string{"agent/first", "agent/second", "agent/open"} {
		tips[name] = p.git.Commit("file", name)
		p.branch(tips[name], name)
		p.git.Run("reset", "--hard", base)
	}
	first := p.commit("the first, squashed")
	second := p.commit("the second, squashed")
	p.recordLandings(bucket, map[string]string{tips["agent/first"]: first, tips["agent/second"]: second})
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
