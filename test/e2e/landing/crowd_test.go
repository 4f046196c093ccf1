package landing

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// landAll sends each request once, all at the same time, through the given clients in turn. It checks that each
// is then on main exactly once, under the id that it was told.
func (p project) landAll(clients []*api.Client, requests []api.NewCommit) {
	p.t.Helper()
	told := make([]string, len(requests))
	together(p.t, len(requests), func(i int) error {
		done, err := clients[i%len(clients)].CreateCommit(p.t.Context(), p.remote.Name, requests[i])
		told[i] = done.Commit.ID + " " + requests[i].Message
		return err
	})
	history := strings.Split(p.git.Run("log", "--format=%H %s", p.base+".."+p.main()), "\n")
	equal(p.t, "the history", slices.Sorted(slices.Values(history)), slices.Sorted(slices.Values(told)))
	p.git.Run("fsck", "--strict")
}

// mixedRequests returns requests that add files, edit different lines of one file, and move a file that one more edits.
func (p project) mixedRequests(files, edits int) (requests []api.NewCommit) {
	for i := range files {
		requests = append(requests, p.addFile(fmt.Sprint("agents/", i)))
	}
	for i := range edits {
		requests = append(requests, p.editLine(10*i+1, fmt.Sprint("edit ", i)))
	}
	rename := "diff --git a/dir/a b/moved\nsimilarity index 100%\nrename from dir/a\nrename to moved\n"
	edit := []api.Edit{{Path: "dir/a", Edits: []api.Replacement{{OldText: "1025", NewText: new("changed")}}}}
	return append(requests,
		api.NewCommit{Parent: p.base, Rebase: true, Message: "Move", Patch: rename},
		api.NewCommit{Parent: p.base, Rebase: true, Message: "Edit what moves", Changes: edit})
}

func (p project) holdsMixedRequests(files, edits int) {
	p.t.Helper()
	equal(p.t, "the added files", len(strings.Fields(p.git.Run("ls-tree", "--name-only", "origin/main:agents"))), files)
	equal(p.t, "the edited lines", strings.Count(p.git.Run("show", "origin/main:lines"), "edit"), edits)
	contains(p.t, p.git.Run("show", "origin/main:moved"), "changed")
}

func TestEveryAgentLandsAtItsFirstAttempt(t *testing.T) {
	p := sharedProject(t)
	p.landAll([]*api.Client{p.api}, p.mixedRequests(100, 15))
	p.holdsMixedRequests(100, 15)
}

func TestThirtyClonesLandAtTheirFirstAttempt(t *testing.T) {
	p := sharedProject(t)
	commits := make([]string, 30)
	for i := range commits {
		p.git.Run("checkout", "--quiet", "--detach", p.base)
		commits[i] = p.git.Commit(fmt.Sprint("file-", i), "text")
	}
	together(t, len(commits), func(i int) error {
		if result := p.git.Try("push", p.remote.GitURL(), commits[i]+":refs/land/main"); result.Code != 0 {
			return fmt.Errorf("%v", result)
		}
		return nil
	})
	equal(t, "the commits", len(p.subjects()), len(commits))
}

func TestTheHookJudgesTheVeryIdsThatArePublished(t *testing.T) {
	t.Parallel()
	seen := filepath.Join(t.TempDir(), "seen")
	hook := harness.Script(t, "hook", `read old new ref
git cat-file -e $new:forbidden 2>/dev/null && exit 1
git rev-list --objects $new >/dev/null && echo $old $new $ref >>`+seen)
	p := newProject(t, harness.Start(t, harness.Options{Args: []string{"--pre-receive", hook}}), object.SHA1)
	p.landAll([]*api.Client{p.api}, p.mixedRequests(6, 2))
	judged := string(must(os.ReadFile(seen))(t))
	for line := range strings.Lines(p.git.Run("log", "--format=%P %H refs/heads/main", p.base+"..origin/main")) {
		contains(t, judged, line)
	}
	_, err := p.api.CreateCommit(t.Context(), p.remote.Name, p.addFile("forbidden"))
	refused(t, err, "hook_declined", "declined")
}

// Without reservations, the landings that need git would lose to the other node's for as long as those keep coming.
func TestSlowLandingsGetThroughWhileAnotherNodeKeepsLanding(t *testing.T) {
	t.Parallel()
	bucket := s3test.MinIO(t).Bucket(t)
	options := harness.Options{Store: bucket.URL(), Env: bucket.Env()}
	p := newProject(t, harness.Start(t, options), object.SHA1)
	other := must(api.New(harness.Start(t, options).URL, p.server.Token))(t)
	slow := p.mixedRequests(0, 4)
	var finished atomic.Int32
	const floods = 4
	together(t, floods+len(slow), func(i int) error {
		if i >= floods {
			defer finished.Add(1)
			_, err := []*api.Client{p.api, other}[i%2].CreateCommit(t.Context(), p.remote.Name, slow[i-floods])
			return err
		}
		for n := 0; n == 0 || int(finished.Load()) < len(slow); n++ {
			if _, err := other.CreateCommit(t.Context(), p.remote.Name, p.addFile(fmt.Sprint("agents/", i, "-", n))); err != nil {
				return err
			}
		}
		return nil
	})
	p.holdsMixedRequests(len(p.subjects())-len(slow), 4)
}
