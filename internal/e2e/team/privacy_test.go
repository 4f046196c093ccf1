package team

import (
	"net/http"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/e2e/harness"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/wire"
)

// publicFork has its source's main. secret is a commit that was forced off that before.
func publicFork(t *testing.T) (source, fork project, secret string) {
	source = newProject(t, harness.Shared(t))
	secret = source.git.Commit("file", "secret")
	source.push("main")
	source.push("--force", "main~1:main")
	fork = source
	fork.Remote = fork.server.NewRemote(object.SHA1)
	fork.admin("repo", "fork", source.Name, fork.Name)
	fork.says(fork.admin("repo", "visibility", fork.Name), "private")
	fork.says(fork.admin("repo", "visibility", fork.Name, "public"), "public")
	return source, fork, secret
}

func TestAForkNamesItsSourceOnlyToThoseWithAGrantForThat(t *testing.T) {
	t.Parallel()
	source, fork, _ := publicFork(t)
	for token, want := range map[string]bool{"": false, fork.as("ana", "admin").Token: false, source.as("bo", "read").Token: true} {
		for _, route := range []string{"/log", "/events"} {
			got := fork.WithToken(token).API(http.MethodGet, "/repos/"+fork.Name+route, "")
			if got.Status != http.StatusOK || strings.Contains(string(got.Body), source.Name) != want {
				t.Errorf("%s should name the source: %t, and is %v", route, want, got)
			}
		}
	}
}

func TestARestoreBringsNoPrivatePackIntoAPublicRepository(t *testing.T) {
	t.Parallel()
	_, p, secret := publicFork(t)
	finds := func(id string) bool {
		return p.WithToken("").API(http.MethodGet, "/repos/"+p.Name+"/commits/"+id, "").Status == http.StatusOK
	}
	first := p.Refs()["refs/heads/main"]
	p.admin("repo", "ref", "create", p.Name, "extra", "main")
	p.admin("repo", "restore", p.Name, "--to", "1")
	if finds(secret) || !finds(first) || len(p.Refs()) != 1 {
		t.Fatalf("after a restore a stranger finds the secret: %t, and the refs are %v", finds(secret), p.Refs())
	}

	p.admin("repo", "ref", "delete", p.Name, "main")
	p.admin("repo", "compact", p.Name, "--full")
	for _, flag := range []string{"--dry-run", "--ref=main"} {
		p.says(p.server.Command("repo", "restore", p.Name, "--to", "1", flag).Stderr, "make it private, restore, and make it public again")
	}
	p.admin("repo", "visibility", p.Name, "private")
	p.admin("repo", "restore", p.Name, "--to", "1")
	p.admin("repo", "visibility", p.Name, "public")
	if finds(secret) || !finds(first) {
		t.Fatalf("a stranger finds the secret: %t, and main: %t", finds(secret), finds(first))
	}
}

func TestAListDoesNotHintAtHiddenRepositories(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	p := project{Remote: server.Remote("team/a", object.SHA1).Create(), t: t, server: server}
	server.Remote("team/b", object.SHA1).Create()
	for token, want := range map[string]string{p.Token: "team/a", p.as("ana", "read").Token: ""} {
		if page := harness.Decode[wire.Repositories](t, p.WithToken(token).Get("/api/v1/repos?limit=1").Body); len(page.Repositories) != 1 || page.Next != want {
			t.Errorf("got %+v, want one repository and the next page after %q", page, want)
		}
	}
}
