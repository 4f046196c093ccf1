// Package landing tests merges on the server, through the API, the commands and stock git.
package landing

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// project is a repository on a server, with a client of the API and a clone.
type project struct {
	t      *testing.T
	server *harness.Server
	remote harness.Remote
	api    *api.Client
	git    harness.Git
	// base is the first commit of main. It has the files "lines" and "dir/a".
	base string
}

// lineCount is how many lines the file "lines" has.
const lineCount = 200

func newProject(t *testing.T, server *harness.Server, f object.Format) project {
	t.Helper()
	p := project{t: t, server: server, remote: server.NewRemote(f).Create(), git: harness.NewGit(t, 2).Init(f)}
	p.api = p.client(server.Token)
	p.git.Run("remote", "add", "origin", p.remote.GitURL())
	p.base = p.commit("Start", fmt.Sprintf("seq -f 'line %%g.' %d >lines; mkdir dir; seq 1000 1050 >dir/a", lineCount))
	p.git.Run("push", "origin", "HEAD:refs/heads/main")
	return p
}

func sharedProject(t *testing.T) project {
	t.Helper()
	t.Parallel()
	return newProject(t, harness.Shared(t), object.SHA1)
}

func (p project) client(token string) *api.Client {
	p.t.Helper()
	return must(api.New(p.server.URL, token))(p.t)
}

// as returns the project with a client whose user may write to it, or only to the refs that match a pattern.
func (p project) as(user, refs string) project {
	p.t.Helper()
	grants := []api.Grant{{Repo: p.remote.Name, Access: "write", Ref: refs}}
	token := must(p.api.CreateToken(p.t.Context(), api.NewCredential{User: user, Grants: grants}))(p.t).Token
	p.api = p.client(token)
	p.remote.Client = p.remote.WithToken(token)
	return p
}

// commit runs a shell script in the clone, and commits what it changed.
func (p project) commit(message, script string) string {
	p.t.Helper()
	harness.Succeeds(p.t, p.git.Shell(fmt.Sprintf("set -e; %s; git add --all; git commit --quiet --allow-empty -m '%s'", script, message)))
	return p.git.Run("rev-parse", "HEAD")
}

// branch pushes a branch that starts at a commit, and has one more commit for each script.
func (p project) branch(name, start string, scripts ...string) string {
	p.t.Helper()
	p.git.Run("checkout", "--quiet", "--detach", start)
	for i, script := range scripts {
		p.commit(fmt.Sprint(name, " ", i+1), script)
	}
	p.git.Run("push", "--force", "origin", "HEAD:refs/heads/"+name)
	return p.git.Run("rev-parse", "HEAD")
}

// main fetches, and returns where main is.
func (p project) main() string {
	p.t.Helper()
	p.git.Run("fetch", "--quiet", "origin")
	return p.git.Run("rev-parse", "origin/main")
}

// subjects returns the subjects of the commits that main has gained since the base, oldest first.
func (p project) subjects() []string {
	p.t.Helper()
	return strings.Split(p.git.Run("log", "--reverse", "--topo-order", "--format=%s", p.base+".."+p.main()), "\n")
}

func (p project) tryMerge(m api.NewMerge) (api.Landed, error) {
	return p.api.Merge(p.t.Context(), p.remote.Name, m)
}

func (p project) merge(m api.NewMerge) api.Landed {
	p.t.Helper()
	return must(p.tryMerge(m))(p.t)
}

// editLine returns a commit request that changes one line of the file "lines", as the base has it.
func (p project) editLine(line int, text string) api.NewCommit {
	edits := []api.Replacement{{OldText: fmt.Sprintf("line %d.", line), NewText: &text}}
	return api.NewCommit{Parent: p.base, Rebase: true, Message: text, Changes: []api.Edit{{Path: "lines", Edits: edits}}}
}

// addFile returns a commit request that adds a file to the base.
func (p project) addFile(path string) api.NewCommit {
	return api.NewCommit{Parent: p.base, Rebase: true, Message: path, Changes: []api.Edit{{Path: path, Content: &path}}}
}

// together calls work for each number below count, all at once.
func together(t *testing.T, count int, work func(i int) error) {
	t.Helper()
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() {
			if err := work(i); err != nil {
				t.Errorf("number %d: %v", i, err)
			}
		})
	}
	running.Wait()
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// refused checks the code and the text of an error of the API, and returns the paths that it lists.
func refused(t *testing.T, err error, code, because string) []string {
	t.Helper()
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok || refusal.Code != code || !strings.Contains(refusal.Message, because) {
		t.Fatalf("want %s, because %q, got: %v (%s)", code, because, err, api.ErrorCode(err))
	}
	return refusal.Paths
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %.2000v\nwant %.2000v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
