package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// startCountingGit returns a server, and a function that fails the test if that server has run git since
// it started.
func startCountingGit(t *testing.T) (server *harness.Server, ranNoGit func()) {
	log := filepath.Join(t.TempDir(), "runs")
	server = harness.Start(t, harness.Options{Env: []string{harness.FakeGit(t, `echo "$*" >>'`+log+`'; exec "$git" "$@"`)}}.WithSSH())
	must(t, os.Remove(log))
	return server, func() {
		t.Helper()
		if runs, err := os.ReadFile(log); err == nil {
			t.Fatalf("the server ran git:\n%s", runs)
		}
	}
}

func TestSmallPushesListingsAndClonesNeedNoGitProcess(t *testing.T) {
	t.Parallel()
	server, ranNoGit := startCountingGit(t)
	r, git := server.NewRemote(object.SHA1), harness.NewGit(t, 2).Init(object.SHA1)
	for i := range 3 {
		git.Commit("file", fmt.Sprintf("%x\n%d\n", noise(16, 1000), i))
		git.Run("push", r.GitURL(), "main")
	}
	for _, version := range versions {
		harness.NewGit(t, version).Run("ls-remote", r.GitURL())
	}
	for range 3 {
		isIntact(t, r, git.Refs())
	}
	ranNoGit()
	// Three identical clones share one answer.
	mentions(t, string(server.Get("/metrics").Body), `cache_misses_total{cache="responses"} 1`+"\n", `cache_hits_total{cache="responses"} 2`+"\n")
}

func TestNoKindOfFetchNeedsAGitProcess(t *testing.T) {
	t.Parallel()
	server, ranNoGit := startCountingGit(t)
	r, key := server.NewRemote(object.SHA1), harness.NewKey(t)
	s := fill(r)
	server.AddKey(key, api.NewCredential{User: "ann", Grants: []api.Grant{{Repo: r.Name, Access: "read"}}})
	ssh := harness.NewSSH(t, server, key)
	for _, version := range versions {
		for _, url := range []string{r.GitURL(), server.SSHURL(r.Name)} {
			git := harness.NewGit(t, version).With(ssh.Env()).Init(r.Format, "--bare")
			git.Run("remote", "add", "origin", url)
			for _, flags := range []string{
				"--depth=1 --filter=tree:0", "--deepen=1 --filter=sparse:oid=main:file",
				"--shallow-exclude=side --filter=blob:limit=1k", fmt.Sprint("--shallow-since=", s.main[1].date), "--unshallow --tags",
			} {
				git.Run(slices.Concat([]string{"fetch"}, strings.Fields(flags), []string{"origin", "main"})...)
			}
			git.Run("cat-file", "blob", s.tip().blob.ID.String()) // It was filtered out, so this fetches it by its id.
			equal(t, "commits", git.Run("rev-list", "--count", "origin/main"), "4")
		}
	}
	ranNoGit()
}

func TestCatchingUpNeedsNoGitProcess(t *testing.T) {
	t.Parallel()
	server, ranNoGit := startCountingGit(t)
	r, writer := server.NewRemote(object.SHA1), harness.NewGit(t, 2).Init(object.SHA1)
	writer.Commit("file", "first")
	writer.Commit("other", "second")
	writer.Run("push", r.GitURL(), "main")
	readers := []harness.Git{writer.Clone(r), writer.Clone(r, "--depth=1")}
	for i := range 3 {
		writer.Commit("file", fmt.Sprint("change ", i))
		tip := writer.Commit(fmt.Sprint("file", i), "new")
		writer.Run("push", r.GitURL(), "main")
		for _, reader := range readers {
			reader.Run("pull", "--ff-only")
			equal(t, "the reader's commit", reader.Run("rev-parse", "HEAD"), tip)
			reader.Run("fsck", "--full")
		}
	}
	ranNoGit()
}

// The caches in memory are bounded, but they are larger than a pack that a test can afford. So what they
// report is left out.
func TestMemoryDoesNotGrowWithTheSizeOfAPack(t *testing.T) {
	t.Parallel()
	const size = 64 << 20
	// The collector would otherwise let the heap grow to twice what the caches hold.
	server, git := harness.Start(t, harness.Options{Env: []string{"GOGC=10"}}), harness.NewGit(t, 2).Init(object.SHA256)
	git.Run("config", "core.compression", "0")
	roundTrip := func(size int) int64 {
		r, id := server.NewRemote(object.SHA256).Create(), git.Commit("file", noise(26, size))
		git.Run("push", r.GitURL(), "main")
		equalRefs(t, git.Clone(r, "--mirror").Refs(), harness.Refs{mainRef: id})
		return server.PeakHeap() - server.CachedBytes("blocks") - server.CachedBytes("objects")
	}
	before, after := roundTrip(size/8), roundTrip(size)
	t.Logf("the peak without the caches went from %d MiB to %d MiB", before>>20, after>>20)
	if after-before > size/2 {
		t.Errorf("a pack of %d MiB took %d MiB more memory", size>>20, (after-before)>>20)
	}
}
