package team

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// randomText returns text that compresses to no less than half its size.
func randomText(size int) string {
	data := make([]byte, size/2)
	rand.Read(data)
	return fmt.Sprintf("%x", data)
}

func TestUsageAndQuotasAsUsersMeetThem(t *testing.T) {
	server := harness.Shared(t)
	owner := harness.UniqueName()
	p := project{Remote: server.Remote(owner+"/app", object.SHA1), t: t, server: server, git: harness.NewGitWithLFS(t).Init(object.SHA1)}
	p.git.Run("lfs", "install", "--local")
	p.git.Commit(".gitattributes", "*.bin filter=lfs -text\n")
	p.git.Commit("large.bin", randomText(2<<20))
	p.push("main")
	p.admin("repo", "create", owner+"/secret")
	p.admin("repo", "visibility", owner+"/secret", "public")
	ana := p.as("ana", "write")
	lead := p.with(strings.TrimSpace(p.admin("token", "create", "--user", "lead", "--repo", owner+"/*", "--access", "write")))
	usageFor := func(p project, args ...string) []api.Usage {
		return harness.Decode[[]api.Usage](t, harness.Succeeds(t, p.command(append([]string{"usage", "--json"}, args...)...)))
	}

	if rows := usageFor(ana); len(rows) != 1 || rows[0].Name != p.Name || rows[0].LFS != 2<<20 {
		t.Fatalf("a writer of one repository sees %+v", rows)
	}
	if rows := usageFor(ana, "--by", "owner"); len(rows) != 0 {
		t.Fatalf("a writer of one repository sees the owners %+v", rows)
	}
	if rows := usageFor(lead, "--by", "owner"); len(rows) != 1 || rows[0].Name != owner || rows[0].LFS != 2<<20 {
		t.Fatalf("a writer of the whole owner sees %+v", rows)
	}
	for _, args := range [][]string{{"usage", owner + "/secret"}, {"usage", owner, "--by", "owner"}, {"usage", "--recount"}, {"quota", "set", owner, "1TiB"}} {
		p.requireContains(ana.command(args...).Stderr, "permission denied")
	}
	p.requireContains(harness.Succeeds(t, ana.command("repo", "list")), "2.0 MiB\n", "0 B without LFS")
	p.requireContains(string(ana.Get("/"+owner).Body), ">2.0 MiB<")
	described := harness.Decode[api.Repositories](t, ana.API(http.MethodGet, "/repos?limit=1&after="+owner, "").Body).Repositories[0]
	if described.Size > 1<<10 || described.LFSSize == nil || *described.LFSSize != 2<<20 {
		t.Fatalf("the repository is described as %+v", described)
	}

	p.requireContains(p.admin("quota", "set", owner, "2.1MiB"), "may store 2.1 MiB", "It stores 2.0 MiB now")
	p.requireContains(p.admin("quota", "list"), owner)
	p.git.Commit("text", randomText(400<<10))
	ana.isRefused(fmt.Sprintf("over quota: the repositories of %s share a quota of 2.1 MiB, of which %s uses 2.0 MiB", owner, p.Name), "main")
	lead.isRefused(fmt.Sprintf("over quota: %s uses 2.0 MiB of its quota of 2.1 MiB", owner), "main")
	commit := fmt.Sprintf(`{"branch": "new", "orphan": true, "message": "Add", "changes": [{"path": "f", "content": %q}]}`, randomText(400<<10))
	p.requireContains(ana.API(http.MethodPost, "/repos/"+p.Name+"/commits", commit).String(), "HTTP 403", "over_quota")

	p.git.Run("reset", "--hard", "HEAD~")
	content := randomText(200 << 10)
	p.git.Commit("more.bin", content)
	ana.isRefused("batch response: over quota", "main")
	transfer := harness.Request{Method: http.MethodPut, Path: fmt.Sprintf("/%s.git/info/lfs/objects/%x", p.Name, sha256.Sum256([]byte(content))), Body: []byte(content)}
	p.requireContains(ana.Do(transfer).String(), "HTTP 403", "over quota")

	p.admin("quota", "remove", owner)
	ana.push("main")
}
