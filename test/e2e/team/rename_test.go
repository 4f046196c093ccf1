package team

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	serverapi "github.com/refkeeper/refkeeper/internal/server/api"
	"github.com/refkeeper/refkeeper/internal/server/lfshttp"
	"github.com/refkeeper/refkeeper/internal/server/web"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// renamed renames the project to a new owner, and returns it under its new name.
func (p project) renamed() project {
	p.t.Helper()
	newName := harness.UniqueName() + "/renamed"
	p.requireContains(p.admin("repo", "rename", p.Name, newName), newName+".git")
	p.Name = newName
	return p
}

func (p project) describe() api.Repository {
	p.t.Helper()
	return harness.Decode[api.Repository](p.t, p.Get("/api/v1/repos/"+p.Name).Body)
}

func TestAFormerNameWorksForGitAndLFSOverHTTPAndSSH(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{}.WithSSH())
	old := project{Remote: server.NewRemote(object.SHA1), t: t, server: server, git: harness.NewGitWithLFS(t).Init(object.SHA1)}
	old.git.Run("lfs", "install", "--local")
	old.git.Commit(".gitattributes", "*.bin filter=lfs -text\n")
	old.git.Commit("first.bin", "before")
	old.push("main")
	old.git.Run("remote", "add", "origin", old.GitURL())
	old.git.Run("lfs", "lock", "first.bin")
	old.admin("repo", "protect", old.Name, "release", "--allow", "nobody")
	old.admin("webhook", "add", old.Name, "https://hooks.example.test/")
	old.admin("repo", "fork", old.Name, old.Name+"-fork")
	id := old.describe().ID
	current := old.renamed()

	// The writer has no grant on the former name.
	writer := old.with(current.as("ana", "write").Token)
	key := harness.NewKey(t)
	server.AddKey(key, api.NewCredential{User: "ana", Grants: []api.Grant{{Repo: current.Name, Access: "write"}}})
	git := old.git.With(harness.NewSSH(t, server, key).Env())
	for file, url := range map[string]string{"http.bin": writer.GitURL(), "ssh.bin": server.SSHURL(old.Name)} {
		git.Commit(file, file)
		pushed := git.Try("push", url, "main")
		harness.Succeeds(t, pushed)
		old.requireContains(pushed.Stderr, "was renamed to "+current.Name)
		git.Run("fetch", url, "main")
	}
	clone := git.Clone(writer.Remote)
	clone.Holds("first.bin", "before")
	clone.Holds("ssh.bin", "ssh.bin")
	clone.Holds("http.bin", "http.bin")
	old.requireContains(clone.Run("lfs", "locks"), "first.bin")
	writer.isRefused("protected", "main:release")

	if got := writer.describe(); got.ID != id || got.Name != current.Name {
		t.Errorf("the former name leads to %+v", got)
	}
	if listed := old.admin("repo", "list"); !strings.Contains(listed, current.Name) || strings.Contains(listed, old.Name+" ") {
		t.Errorf("the list is %s", listed)
	}
	old.requireContains(old.admin("webhook", "list", old.Name), "hooks.example.test")
	old.requireContains(old.admin("repo", "forks", old.Name), old.Name+"-fork")
	old.requireContains(old.admin("repo", "log", old.Name), "rename "+old.Name+" to "+current.Name, "create")
	old.requireContains(string(writer.Get("/api/v1/repos/"+old.Name+"/events?wait=0").Body), `"type":"rename"`, `"renamed_from":"`+old.Name)
	old.requireContains(string(writer.Get("/"+current.Name+"/activity").Body), "renamed the repository from "+old.Name)
	if got := writer.Get("/" + old.Name + "/commits/a%20b?x=1").Header.Get("Location"); got != "/"+current.Name+"/commits/a%20b?x=1" {
		t.Errorf("a page redirects to %q", got)
	}
}

// requestsAbout returns a request for each route that is about one repository.
func requestsAbout(name string) (requests []harness.Request) {
	wildcards := regexp.MustCompile(`\{[^}]*\}`)
	add := func(method, path, body string) {
		if path, ok := strings.CutPrefix(path, "/{owner}/{name}"); ok {
			requests = append(requests, harness.Request{Method: method, Path: "/" + name + wildcards.ReplaceAllString(path, "main"), Body: []byte(body)})
		}
	}
	for _, r := range serverapi.Routes() {
		if path, ok := strings.CutPrefix(r.Path, "/repos/{owner}/{name}"); ok {
			add(r.Method, "/{owner}/{name}"+path, "{}")
			requests[len(requests)-1].Path = "/api/v1/repos" + requests[len(requests)-1].Path
		}
	}
	for _, r := range web.Routes() {
		add(r.Method, r.Path, "")
	}
	for _, r := range lfshttp.Routes() {
		add(r.Method, "/{owner}/{name}.git/info/lfs"+r.Path, `{"operation": "download", "path": "file"}`)
		requests[len(requests)-1].Header = http.Header{"Content-Type": {lfshttp.MediaType}}
	}
	return requests
}

func TestAGrantOnAFormerNameGivesNothing(t *testing.T) {
	t.Parallel()
	old := newProject(t, harness.Shared(t))
	unused := old.Name + "x"
	token := strings.TrimSpace(old.admin("token", "create", "--user", "eve", "--repo", old.Name+"*", "--access", "admin"))
	eve := old.with(token)
	old.requireContains(eve.command("repo", "rename", old.Name, "ops/app").Stderr, "admin access to the new name")
	poll := make(chan harness.Response, 1)
	go func() {
		response, _ := eve.Try(harness.Request{Path: "/api/v1/repos/" + old.Name + "/events?after=now&wait=30s"}) // An error leaves no status.
		poll <- response
	}()
	current := old.renamed()
	before := current.describe()
	if got := <-poll; got.Status != http.StatusNotFound || strings.Contains(string(got.Body), current.Name) {
		t.Errorf("a long poll during the rename answers %v", got)
	}

	requestID := regexp.MustCompile(`\b[a-z2-7]{16}\b`)
	for i, request := range requestsAbout(old.Name) {
		got, want := eve.Do(request), eve.Do(requestsAbout(unused)[i])
		plain := func(r harness.Response) string {
			return requestID.ReplaceAllString(strings.ReplaceAll(string(r.Body), unused, old.Name), "")
		}
		if got.Status != want.Status || plain(got) != plain(want) {
			t.Errorf("%s %s answers %v, and for an unused name %v", request.Method, request.Path, got, want)
		}
	}
	eve.cannotCreate("was in use before", "repo create "+old.Name)

	// With read access to the new name, the former name's grant still allows no change.
	reader := old.with(harness.Decode[api.NewToken](t, old.API(http.MethodPost, "/tokens",
		`{"user": "eve", "grants": [{"repo": "`+old.Name+`", "access": "admin"}, {"repo": "`+current.Name+`", "access": "read"}]}`).Body).Token)
	reader.isRefused("no write access to "+current.Name, "main:topic")
	for _, request := range requestsAbout(old.Name) {
		got := reader.Do(request)
		if request.Method != http.MethodGet && got.Status < http.StatusBadRequest && !strings.HasSuffix(request.Path, "/batch") && !strings.Contains(string(got.Body), `"error"`) {
			t.Errorf("%s %s answers %v", request.Method, request.Path, got)
		}
	}
	if after := current.describe(); after.Seq != before.Seq {
		t.Errorf("the repository went from change %d to %d", before.Seq, after.Seq)
	}

	harness.Succeeds(t, eve.command("repo", "create", old.Name))
	if got := old.describe(); got.Name != old.Name || got.ID == before.ID {
		t.Errorf("after a creation the name leads to %+v", got)
	}
}

func TestCommandsThroughAFormerName(t *testing.T) {
	t.Parallel()
	old := newProject(t, harness.Shared(t))
	current := old.renamed()
	admin := old.with(current.as("ana", "admin").Token)
	tip := old.git.Run("rev-parse", "main")
	for _, request := range [][3]string{
		{http.MethodPut, "/refs/refs/heads/topic", `{"new": "main"}`},
		{http.MethodPost, "/commits/" + tip + "/checks", `{"name": "ci", "state": "success"}`},
		{http.MethodPut, "/visibility", `{"visibility": "public"}`},
		{http.MethodPost, "/rename", `{"name": "` + current.Name + `"}`}, // A repeat changes nothing.
	} {
		if got := admin.API(request[0], "/repos/"+old.Name+request[1], request[2]); got.Status >= http.StatusBadRequest {
			t.Errorf("%v answers %v", request, got)
		}
	}
	if log := string(old.with("").Get("/api/v1/repos/" + old.Name + "/log").Body); !strings.Contains(log, "make-public") || strings.Contains(log, old.Name) {
		t.Errorf("a stranger's log is %s", log)
	}
	for _, command := range [][]string{{"delete", old.Name, "--yes"}, {"undelete", old.Name}, {"import", old.git.Dir, old.Name}} {
		old.requireContains(old.command(append([]string{"repo"}, command...)...).Stderr, "renamed to "+current.Name)
	}

	upper := strings.ToUpper(current.Name)
	old.admin("repo", "rename", current.Name, upper)
	if got := old.describe().Name; got != upper {
		t.Errorf("the name is %s, want %s", got, upper)
	}
}
