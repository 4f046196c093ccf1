// Package team tests access on every route, tokens, visibility, rules, the hook, TLS
// and the OpenAPI file, as a user meets them.
package team

import (
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.MainWithoutRaceDetector(m) }

// project is a repository with one commit on main, and the admin's clone of it.
type project struct {
	harness.Remote
	t      *testing.T
	server *harness.Server
	git    harness.Git
}

func newProject(t *testing.T, server *harness.Server) project {
	p := project{Remote: server.NewRemote(object.SHA1), t: t, server: server, git: harness.NewGit(t, 2).Init(object.SHA1)}
	p.git.Commit("file", "first")
	p.git.Run("push", p.GitURL(), "main")
	return p
}

// admin returns the output of a command that must succeed.
func (p project) admin(args ...string) string {
	p.t.Helper()
	return harness.Succeeds(p.t, p.server.Command(args...))
}

// as returns the project as the holder of a new token for it sees it.
func (p project) as(user, level string, flags ...string) project {
	p.t.Helper()
	token := p.admin(append([]string{"token", "create", "--user", user, "--repo", p.Name, "--access", level}, flags...)...)
	return p.with(strings.TrimSuffix(token, "\n"))
}

func (p project) with(token string) project {
	p.Client = p.WithToken(token)
	return p
}

func (p project) command(args ...string) harness.Result {
	return harness.Refkeeper(p.t, []string{"REFKEEPER_URL=" + p.URL + "/", "REFKEEPER_TOKEN=" + p.Token + "\n"}, args...)
}

func (p project) push(args ...string) {
	p.t.Helper()
	p.git.Run(append([]string{"push", p.GitURL()}, args...)...)
}

// isRefused requires that a push fails, and that it changed no ref at all.
func (p project) isRefused(because string, args ...string) {
	p.t.Helper()
	all := func() string { return p.git.Run("ls-remote", p.with(harness.AdminToken).GitURL()) }
	before := all()
	p.requireContains(p.git.Fails(append([]string{"push", p.GitURL()}, args...)...), because)
	if after := all(); after != before {
		p.t.Fatalf("a refused push changed the refs from\n%s\nto\n%s", before, after)
	}
}

func (p project) requireContains(text string, parts ...string) {
	p.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.t.Fatalf("want %q in:\n%s", part, text)
		}
	}
}
