package upkeep

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func (p project) prune(args ...string) string {
	p.t.Helper()
	return harness.Succeeds(p.t, p.server.Command(append([]string{"repo", "ref", "prune", p.name}, args...)...))
}

func (p project) pruneAs(client harness.Client, body string) api.Pruned {
	p.t.Helper()
	return answer[api.Pruned](p.t, client.API(http.MethodPost, p.path("/prune"), body))
}

// branch pushes a revision to some branches.
func (p project) branch(revision string, names ...string) {
	p.t.Helper()
	args := []string{"--force"}
	for _, name := range names {
		args = append(args, revision+":refs/heads/"+name)
	}
	p.push(args...)
}

func expectPruned(t *testing.T, pruned api.Pruned, deleted, kept string) {
	t.Helper()
	var gone, left []string
	for _, update := range pruned.Updates {
		gone = append(gone, strings.TrimPrefix(update.Ref, "refs/heads/"))
	}
	for _, ref := range pruned.Kept {
		left = append(left, strings.TrimPrefix(ref.Ref, "refs/heads/"))
	}
	equal(t, "deleted", strings.Join(gone, " "), deleted)
	equal(t, "kept", strings.Join(left, " "), kept)
}

func TestThePrintedUndoOfAPruneLeavesLaterWorkAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	base := p.commit("base")
	work := p.git.Commit("file", "work")
	p.branch(base, "agent/back", "agent/reused", "agent/blocked")
	p.branch(work, "agent/moved", "agent/dropped")
	mentions(t, p.prune("agent/*", "--merged", "--dry-run"), "would delete 3 refs")
	equal(t, "the change after a dry run", p.seq(), "3")
	printed := strings.TrimSpace(p.prune(" agent/* ", "--merged"))
	mentions(t, printed, "Deleted 3 refs in change 4")
	mentions(t, p.run("log", "--json"), "prune=refs/heads/agent/*")

	later := p.commit("later")
	p.branch(later, "agent/moved", "agent/new", "agent/reused", "agent/blocked/below")
	p.branch("", "agent/dropped")
	p.fails("not a prune", "restore", "--to", "4", "--ref", "pruned:agent/*")
	undo := printed[strings.LastIndex(printed, "\n")+1:]
	words := harness.Succeeds(t, p.git.Shell(`printf '%s\n' `+undo))
	harness.Succeeds(t, p.server.Command(strings.Fields(words)[1:]...))
	p.expect("agent/back="+base, "agent/blocked/below="+later, "agent/moved="+later, "agent/new="+later, "agent/reused="+later, "main="+later)
}

func TestAPruneKeepsWhatItMayNotDelete(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	commit := p.commit("1")
	p.branch(commit, "agent/own", "agent/protected", "other")
	p.push(commit + ":refs/tags/v1")
	p.run("protect", "agent/protected")
	limited := p.user("ana", api.Grant{Repo: p.name, Access: "write", Ref: "agent/*"})

	expectPruned(t, p.pruneAs(limited, `{"ref": "*"}`), "agent/own", "agent/protected main other")
	mentions(t, p.prune("*"), "Deleted 1 ref", "default branch", "protected by the rule")
	mentions(t, p.prune("*"), "Nothing was changed")
	expectPruned(t, p.pruneAs(p.server.Client, `{"ref": "tags/*", "merged": true}`), "refs/tags/v1", "")
	p.expect("agent/protected="+commit, "main="+commit)
	for _, bad := range []string{`{}`, `{"ref": "agent/?"}`, `{"ref": "*", "older_than": "old"}`} {
		refused(t, limited.API(http.MethodPost, p.path("/prune"), bad), "bad_request")
	}
}

func TestAPruneGoesByWhenARefLastMoved(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	first := p.commit("1")
	second := p.commit("2")
	p.branch(first, "agent/old", "agent/returned")
	time.Sleep(10 * time.Millisecond)
	cutoff := time.Now()
	// The age is measured on the server, a little later. So the other changes must come well after the cutoff.
	time.Sleep(time.Second)
	p.branch(second, "agent/returned")
	p.branch(first, "agent/returned", "agent/new")
	request := func() string {
		return fmt.Sprintf(`{"ref": "agent/*", "older_than": "%dms", "dry_run": true}`, time.Since(cutoff).Milliseconds())
	}

	expectPruned(t, p.pruneAs(p.server.Client, request()), "agent/old", "")
	expectPruned(t, p.fork().pruneAs(p.server.Client, request()), "", "")
	p.run("gc", "--retain", "0s")
	expectPruned(t, p.pruneAs(p.server.Client, request()), "", "agent/new agent/old agent/returned")
}

func TestAPrunePassesTheHookAndKeepsRefsThatChangeMeanwhile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// The hook holds a prune until the test lets it go, for 30 seconds at most.
	hook := harness.Script(t, "hook", fmt.Sprintf(`case "$GIT_PUSH_OPTION_0" in
prune=refs/heads/declined*) echo 'not these'; exit 1;;
prune=*) touch '%[1]s/arrived'; for i in $(seq 600); do [ -e '%[1]s/go' ] && break; sleep 0.05; done;;
esac`, dir))
	p := newProject(t, harness.Start(t, harness.Options{Args: []string{"--pre-receive", hook}}))
	first := p.commit("1")
	second := p.commit("2")
	p.branch(first, "agent/default", "agent/gone", "agent/moved", "agent/protected", "declined")
	mentions(t, p.server.API(http.MethodPost, p.path("/prune"), `{"ref": "declined*"}`).String(), "not these")

	responses := make(chan harness.Response, 1)
	go func() {
		response, _ := p.server.Try(harness.Request{Method: http.MethodPost, Path: api.Prefix + p.path("/prune"), Body: []byte(`{"ref": "agent/*"}`)})
		responses <- response // After an error it is empty, which fails the test.
	}()
	harness.Eventually(t, func() error {
		_, err := os.Stat(filepath.Join(dir, "arrived"))
		return err
	})
	p.branch(second, "agent/moved")
	p.run("protect", "agent/protected")
	p.run("default-branch", "agent/default")
	if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	pruned := answer[api.Pruned](t, <-responses)
	expectPruned(t, pruned, "agent/gone", "agent/default agent/moved agent/protected")
	equal(t, "its change", fmt.Sprint(pruned.Seq), p.seq())
}
