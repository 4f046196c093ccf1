package cluster

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func lfsOID(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func lfsPath(name, content string) string {
	return "/" + name + ".git/info/lfs/objects/" + lfsOID(content)
}

// uploadLFS returns the content of a new object, to which a new branch has a pointer.
func uploadLFS(t *testing.T, server *harness.Server, name string) string {
	t.Helper()
	content := rand.Text()
	response := server.Do(harness.Request{Method: http.MethodPut, Path: lfsPath(name, content), Body: []byte(content)})
	if response.Status != http.StatusOK {
		t.Fatalf("upload to %s: %v", name, response)
	}
	pointer := gittest.Blob(format, fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", lfsOID(content), len(content)))
	tree := gittest.Tree(format, gittest.File("large", pointer))
	commit := gittest.Commit(format, "Add a large file", tree)
	server.Remote(name, format).MustPush(harness.Push{
		Commands: []harness.Command{{Ref: "refs/heads/" + commit.ID.String(), New: commit.ID}},
		Pack:     gittest.Pack(format, commit, tree, pointer),
	})
	return content
}

// TestUndeleteFromABackup covers a fork of a fork, and a name that was used again. The tests of package backup
// cover the other orders of deletion.
func TestUndeleteFromABackup(t *testing.T) {
	t.Parallel()
	origin, dir := harness.Start(t, harness.Options{}), newDir(t)
	copyTo := func(src, dst string) harness.Result {
		return mustSucceed(t, harness.Refkeeper(t, []string{"REFKEEPER_TOKEN=" + harness.AdminToken}, "store", "copy", src, dst))
	}
	family := []string{"team/app", "team/fork", "team/fork-of-fork"}
	refs := map[string]harness.Refs{}
	var objects []string
	purged := uploadLFS(t, origin, family[0])
	for i, name := range family {
		if i > 0 {
			mustSucceed(t, origin.Command("repo", "fork", family[i-1], name))
		}
		origin.Remote(name, format).MustPush(branch(10))
		objects = append(objects, uploadLFS(t, origin, name))
		refs[name] = origin.Remote(name, format).Refs()
	}
	copyTo(origin.URL, dir)

	mustSucceed(t, origin.Command("repo", "gc", family[0], "--lfs", lfsOID(purged), "--yes"))
	for _, name := range family {
		mustSucceed(t, origin.Command("repo", "delete", name, "--yes"))
	}
	for _, name := range slices.Backward(family) {
		mustSucceed(t, origin.Command("repo", "gc", name, "--retain", "0s", "--yes"))
	}
	mustFail(t, origin.Command("repo", "undelete", family[0]), "its content is gone")
	reused := origin.Remote(family[0], format)
	reused.MustPush(branch(10))
	// A new token makes the node store its entries of the audit log now, and not between two copies.
	mustSucceed(t, origin.Command("token", "create", "--repo", "*", "--access", "read"))
	copyTo(origin.URL, dir)
	for range 2 {
		if again := copyTo(origin.URL, dir); !strings.Contains(again.Stdout, "0 values (0 B) and 0 records") {
			t.Errorf("a copy with nothing to do: %v", again)
		}
	}

	restoredDir := newDir(t)
	copyTo(dir, restoredDir)
	restored := harness.Start(t, harness.Options{Store: restoredDir})
	mustSucceed(t, restored.Command("repo", "check", "--all"))
	for i, name := range family {
		as := name
		if name == reused.Name {
			as = "team/old"
		}
		mustSucceed(t, restored.Command("repo", "undelete", name, "--as", as))
		equalRefs(t, as, cloneRefs(t, restored.Remote(as, format)), refs[name])
		for _, content := range objects[:i+1] {
			if response := restored.Get(lfsPath(as, content)); string(response.Body) != content {
				t.Errorf("an LFS object of %s: %v", as, response)
			}
		}
		if response := restored.Get(lfsPath(as, purged)); response.Status != http.StatusGone && response.Status != http.StatusNotFound {
			t.Errorf("the purged LFS object of %s: %v", as, response)
		}
	}
	equalRefs(t, "the name's new repository", reused.On(restored).Refs(), reused.Refs())
	mustSucceed(t, restored.Command("repo", "check", "--all"))
}
