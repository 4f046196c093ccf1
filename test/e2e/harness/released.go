package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/skiptest"
)

// releasedCommit is the first release, which knows only format 1.
const releasedCommit = "1f4eca9f6a3173bd5cfb316a2356047b43f4d5f6"

// ReleasedBinary is the path of the first release's program. It is built from that commit, so the tests need a
// clone with the whole history. The result is kept in the user's cache directory for later runs.
func ReleasedBinary(t testing.TB) string {
	t.Helper()
	needCommit(t, releasedCommit)
	path, err := buildReleased()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// FetchOwnHistory gives the branch main of a new repository a real history: that of this project, up to a commit.
func (g Git) FetchOwnHistory(commit string) {
	g.t.Helper()
	needCommit(g.t, commit)
	root, err := moduleRoot()
	if err != nil {
		g.t.Fatal(err)
	}
	g.Run("fetch", "--update-head-ok", "--no-tags", root, commit+":refs/heads/main")
}

func needCommit(t testing.TB, commit string) {
	t.Helper()
	if err := exec.Command("git", "cat-file", "-e", commit).Run(); err != nil {
		skiptest.OutsideCI(t, "this test needs a clone that has the commit %s: %v", commit, err)
	}
}

var buildReleased = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "refkeeper-tests")
	path := filepath.Join(cache, "refkeeper-"+releasedCommit)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(cache, "build-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := buildReleasedIn(dir); err != nil {
		return "", err
	}
	return path, os.Rename(filepath.Join(dir, "refkeeper"), path)
})

func buildReleasedIn(dir string) error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	for _, args := range [][]string{
		{"git", "-C", root, "archive", "--output", filepath.Join(dir, "source.tar"), releasedCommit},
		{"tar", "-xf", "source.tar"},
		{"go", "build", "-buildvcs=false", "-o", "refkeeper", "./cmd/refkeeper"},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = dir
		cmd.Env = plainBuildEnv()
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("build the first release, from the commit %s: %s: %w\n%s", releasedCommit, args[0], err, output)
		}
	}
	return nil
}
