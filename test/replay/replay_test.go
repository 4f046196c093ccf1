//go:build replay

package replay

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

var (
	repository = flag.String("repository", "", "the absolute path of the repository whose merges to replay")
	count      = flag.Int("merges", 0, "how many of the newest merges of HEAD to replay, or 0 for all merges of all branches and tags")
)

// The ways in which the server can come to a result.
const (
	inProcess  = "spliced in process"
	textsByGit = "texts merged by git"
	wholeByGit = "merged by git as a whole"
)

// unrelated is how the server and git refuse to merge commits that have no common ancestor.
var unrelated = gittest.Merged{Failure: "to find a common ancestor"}

func TestMain(m *testing.M) { harness.Main(m) }

func TestEveryMergeGivesWhatGitGives(t *testing.T) {
	source := borrow(t, *repository)
	merges := listMerges(t, source)
	server := startServer(t, source, merges)
	tally := map[string]int{}
	mismatches := 0
	for i, want := range source.MergeTrees(merges...) {
		if strings.Contains(want.Failure, "unrelated histories") {
			want = unrelated
		}
		got, way := server.merge(t, branchOf(i), merges[i].Theirs)
		if got.String() != want.String() {
			mismatches++
			t.Errorf("%s into %s, %s: got %s, want %s", merges[i].Theirs, merges[i].Ours, way, got, want)
		}
		tally[kindOf(got)+", "+way]++
		if done := i + 1; done%250 == 0 {
			t.Logf("%d of %d", done, len(merges))
		}
	}
	t.Logf("%d merges, %d mismatches", len(merges), mismatches)
	for _, kind := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%6d %s", tally[kind], kind)
	}
}

func kindOf(m gittest.Merged) string {
	switch {
	case m.Failure != "":
		return "refused"
	case m.Tree == object.None:
		return "conflict"
	}
	return "clean"
}

// borrow returns a bare repository that shares the objects of the one at path. So that one is never written to,
// and its settings and attributes do not count.
func borrow(t *testing.T, path string) *gittest.Repo {
	if path == "" {
		t.Fatal("name a repository: make replay REPOSITORY=PATH")
	}
	git := harness.NewGit(t, 2)
	git.Run("clone", "--quiet", "--bare", "--shared", path, ".")
	source := gittest.NewRepo(t, object.Format(git.Run("rev-parse", "--show-object-format")))
	source.Dir = git.Dir
	return source
}

// listMerges returns the parents of the merges to replay, newest first. It leaves out octopus merges.
func listMerges(t *testing.T, source *gittest.Repo) (merges []gittest.Merge) {
	args := []string{"rev-list", "--parents", "--min-parents=2", "--max-parents=2", "HEAD"}
	if *count > 0 {
		args = append(args, fmt.Sprint("--max-count=", *count))
	} else {
		args = append(args, "--branches", "--tags")
	}
	for line := range strings.Lines(source.Run(args...)) {
		ids := strings.Fields(line)
		merges = append(merges, gittest.Merge{Ours: parseID(t, source.Format, ids[1]), Theirs: parseID(t, source.Format, ids[2])})
	}
	if len(merges) == 0 {
		t.Fatalf("%s has no merge with two parents", *repository)
	}
	return merges
}

func parseID(t *testing.T, f object.Format, text string) object.ID {
	id, err := f.ParseID(text)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func branchOf(merge int) string { return fmt.Sprint("replay/ours/", merge) }

// server is a repository on a running server.
type server struct {
	harness.Remote
	// wayFile gets a line each time that the server runs "git merge-tree".
	wayFile string
}

// startServer starts a server, and pushes a branch for each parent of each merge.
func startServer(t *testing.T, source *gittest.Repo, merges []gittest.Merge) server {
	wayFile := filepath.Join(t.TempDir(), "way")
	// To merge texts, git gets a single pack. For a whole merge it gets the repository's packs and one more.
	watchedGit := harness.FakeGit(t, fmt.Sprintf(`if [ "$1" = merge-tree ]; then
	if [ -e objects/pack/pack-1.pack ]; then echo '%s'; else echo '%s'; fi >'%s'
fi
exec "$git" "$@"`, wholeByGit, textsByGit, wayFile))
	remote := harness.Start(t, harness.Options{Env: []string{watchedGit}}).NewRemote(source.Format)
	var updates []byte
	for i, m := range merges {
		updates = fmt.Appendf(updates, "update refs/heads/%s %s\nupdate refs/heads/replay/theirs/%d %s\n", branchOf(i), m.Ours, i, m.Theirs)
	}
	source.Pipe(updates, "update-ref", "--stdin")
	source.Run("push", "--quiet", remote.GitURL(), "refs/heads/replay/*:refs/heads/replay/*")
	t.Logf("pushed the parents of %d merges", len(merges))
	return server{remote, wayFile}
}

// merge lands a commit on a branch, and returns the outcome and the way in which the server came to it.
func (s server) merge(t *testing.T, branch string, source object.ID) (_ gittest.Merged, way string) {
	if err := os.WriteFile(s.wayFile, []byte(inProcess), 0o600); err != nil {
		t.Fatal(err)
	}
	response := s.API(http.MethodPost, "/repos/"+s.Name+"/merges", fmt.Sprintf(`{"source": %q, "target": %q}`, source.String(), branch))
	written, err := os.ReadFile(s.wayFile)
	if err != nil {
		t.Fatal(err)
	}
	way = strings.TrimSpace(string(written))
	if response.Status == http.StatusOK || response.Status == http.StatusCreated {
		return gittest.Merged{Tree: parseID(t, s.Format, harness.Decode[api.Landed](t, response.Body).Commit.Tree)}, way
	}
	refusal := harness.Decode[api.Failure](t, response.Body).Error
	switch {
	case strings.Contains(refusal.Message, "no commit in common"):
		return unrelated, way
	case refusal.Code == "conflict":
		return gittest.Merged{Conflicts: refusal.Paths}, way
	}
	return gittest.Merged{Failure: response.String()}, way
}
