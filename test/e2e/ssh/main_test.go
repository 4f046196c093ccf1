// Package ssh tests what a team needs to leave its old server: SSH, with stock ssh,
// git and git-lfs, and the import of repositories.
package ssh

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.MainWithoutRaceDetector(m) }

func start(t *testing.T, flags ...string) *harness.Server {
	t.Helper()
	return harness.Start(t, harness.Options{Args: flags}.WithSSH())
}

// user is a client whose key the server knows.
type user struct {
	harness.SSH
	t      *testing.T
	server *harness.Server
	key    harness.Key
	added  api.Key
}

// newUser returns a user with the grants, or by default with write access to team/*.
func newUser(t *testing.T, s *harness.Server, grants ...api.Grant) user {
	t.Helper()
	if grants == nil {
		grants = []api.Grant{{Repo: "team/*", Access: "write"}}
	}
	key := harness.NewKey(t)
	return user{harness.NewSSH(t, s, key), t, s, key, s.For(t).AddKey(key, api.NewCredential{User: "ana", Grants: grants})}
}

func (u user) git(version int) harness.Git { return harness.NewGit(u.t, version).With(u.Env()) }

// publish pushes that many commits to team/app, and returns its repository.
func (u user) publish(f object.Format, commits int) harness.Git {
	u.t.Helper()
	g := u.git(2).Init(f)
	addCommits(g, "main", "", commits)
	g.Run("reset", "--hard")
	g.Run("remote", "add", "origin", u.server.SSHURL("team/app"))
	g.Run("push", "origin", "main")
	return g
}

func (u user) clone(version int, name string, flags ...string) harness.Git {
	u.t.Helper()
	g := u.git(version)
	g.Dir = u.t.TempDir()
	g.Run(append(append([]string{"clone"}, flags...), "git@example.test:"+name, ".")...)
	return g
}

// dial opens a connection with Go's SSH client, for tests that stock ssh cannot perform.
func (u user) dial() *ssh.Client {
	u.t.Helper()
	client, err := ssh.Dial("tcp", u.server.SSHAddress(), &ssh.ClientConfig{
		User: "git", Auth: []ssh.AuthMethod{ssh.PublicKeys(u.key)},
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			equal(u.t, "the host key", ssh.FingerprintSHA256(key), u.server.HostKeyFingerprint())
			return nil
		},
	})
	check(u.t, err)
	u.t.Cleanup(func() { client.Close() })
	return client
}

// firstDate is the date of the first commit that addCommits makes. Each further commit is a minute later.
const firstDate = 1_700_000_000

// addCommits makes a branch of new commits, on top of from unless from is empty.
func addCommits(g harness.Git, branch, from string, commits int) {
	var script strings.Builder
	for i := range commits {
		fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter T <t@example.com> %d +0000\ndata 0\n", branch, firstDate+60*i)
		if i == 0 && from != "" {
			fmt.Fprintf(&script, "from %s^0\n", from)
		}
		fmt.Fprintf(&script, "M 644 inline dir/%s\ndata <<.\n%s %d\n.\n", branch, from, i)
	}
	g.Pipe([]byte(script.String()), "fast-import", "--quiet")
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(data)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.2000s, want %.2000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func mentions(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q is missing from:\n%.2000s", part, text)
	}
}

func fails(t *testing.T, r harness.Result, because string) {
	t.Helper()
	if r.Code <= 0 || !strings.Contains(r.Stderr, because) {
		t.Fatalf("want a failure that says %q: %v", because, r)
	}
}
