package formats

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestEveryFixtureOpensWholeAndUpgrades(t *testing.T) {
	for _, path := range fixtures(t) {
		t.Run(strings.TrimPrefix(path, "testdata/"), func(t *testing.T) {
			t.Parallel()
			expectOpensWhole(t, path, manifest.Version1)
		})
	}
}

func expectOpensWhole(t *testing.T, fixture string, format manifest.Version) {
	s, want := unpack(t, fixture)
	server := s.serve(want.AdminToken, "--no-webhooks")
	for path, recorded := range want.Answers {
		got := ask(t, server.Client, path)
		if err := covers(path, got.Body, recorded.Body); err != nil || got.Status != recorded.Status {
			t.Errorf("%s: status %d, want %d: %v", path, got.Status, recorded.Status, err)
		}
	}
	for name, lines := range want.Ledgers {
		if got := s.ledger("read", name); got != lines {
			t.Errorf("ledger %s has %q, want %q", name, got, lines)
		}
	}
	succeeds(t, server.Command("repo", "check", "--all"))
	upgraded := harness.Decode[api.Upgraded](t, succeeds(t, server.Command("store", "upgrade", "--yes", "--json")))
	if upgraded.From != int(format) || upgraded.To != int(manifest.NewestVersion) {
		t.Errorf("the upgrade of format %d answered %+v", format, upgraded)
	}
	for _, r := range want.Repositories {
		expectUsable(t, server, r)
	}
	succeeds(t, server.Command("repo", "check", "--all"))
	expectCredentialsWork(t, server, want)
}

func unpack(t *testing.T, path string) (*site, expected) {
	files, want := openFixture(t, path)
	s := &site{t: t, kind: kindOf(path), dir: t.TempDir()}
	must(t, os.CopyFS(s.dir, files))
	if s.kind == embedded {
		return s, want
	}
	s.bucket = s3test.Fake(t).Bucket(t)
	redirectMembers(t, filepath.Join(s.dir, "bucket"))
	upload(t, filepath.Join(s.dir, "bucket"), s.bucket)
	if s.kind == tier {
		s.startBookies()
	}
	return s, want
}

// redirectMembers changes the member addresses stored under cluster/guests/. Otherwise the new node would call the
// dead owner's port, which any process may have by now. It gets a server that speaks no TLS instead.
func redirectMembers(t *testing.T, dir string) {
	standIn := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(standIn.Close)
	guests, err := filepath.Glob(filepath.Join(dir, "immutable/cluster/guests/*"))
	must(t, err)
	for _, path := range guests {
		record, err := os.ReadFile(path)
		must(t, err)
		if old := regexp.MustCompile(`127\.0\.0\.1:\d+`).Find(record); old != nil {
			address := []byte(standIn.Listener.Addr().String())
			record = bytes.ReplaceAll(record, old, address)
			record = bytes.ReplaceAll(record, sumOf(old), sumOf(address))
		}
		must(t, os.WriteFile(path, record, 0o600))
	}
}

// sumOf returns the checksum field of a member's address. The first release wrote none.
func sumOf(address []byte) []byte { return fmt.Appendf(nil, `"sum":%d`, crc32.ChecksumIEEE(address)) }

// expectUsable clones a repository, pushes on top, and sweeps all that it no longer needs.
func expectUsable(t *testing.T, server *harness.Server, r repository) {
	remote := server.Remote(r.Name, r.Format)
	if r.Deleted {
		call(t, server, http.MethodPost, r.Name, "/undelete", "{}")
	}
	git := harness.NewGit(t, 2).Clone(remote, "--mirror")
	git.Run("fsck", "--strict")
	if got := git.Refs(); !maps.Equal(got, r.Refs) {
		t.Errorf("%s has the refs %v, want %v", r.Name, got, r.Refs)
	}
	next := git.Run("commit-tree", "-p", "HEAD", "-m", "On top", "HEAD^{tree}")
	git.Run("push", remote.GitURL(), next+":refs/heads/on-top")
	call(t, server, http.MethodPost, r.Name, "/gc", `{"retain":"0s"}`)
	r.Refs["refs/heads/on-top"] = next
	if !maps.Equal(remote.Refs(), r.Refs) {
		t.Errorf("after a push %s has the refs %v, want %v", r.Name, remote.Refs(), r.Refs)
	}
}

func call(t *testing.T, server *harness.Server, method, name, route, body string) {
	t.Helper()
	if response := server.API(method, "/repos/"+name+route, body); response.Status >= http.StatusBadRequest {
		t.Fatalf("%s %s%s: %v", method, name, route, response)
	}
}

func expectCredentialsWork(t *testing.T, server *harness.Server, want expected) {
	for token, status := range want.Tokens {
		if response := server.WithToken(token).Get("/api/v1/repos/" + want.Private); response.Status != status {
			t.Errorf("%s: want %d, got %v", token, status, response)
		}
		if status == http.StatusOK {
			expectSignInWorks(t, server, token, want.Private)
		}
	}
	expectSignInWorks(t, server, want.AdminToken, want.Private)
	if got := succeeds(t, server.Command("repo", "gc", want.Private, "--dry-run")); !strings.Contains(got, "retention period forever") {
		t.Errorf("the retention period is lost: %s", got)
	}
	if got := server.HostKeyFingerprint(); got != want.HostKey {
		t.Errorf("the host key is %s, want %s", got, want.HostKey)
	}
	for algorithm, fingerprint := range want.OtherHostKeys {
		if got := ssh.FingerprintSHA256(server.ShownHostKey(t, algorithm)); got != fingerprint {
			t.Errorf("the host key for %s is %s, want %s", algorithm, got, fingerprint)
		}
	}
	// Go's client would take a fallback RSA key before Ed25519, if it were offered one.
	if got := ssh.FingerprintSHA256(server.ShownHostKey(t, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoED25519)); got != want.HostKey {
		t.Errorf("a client that takes the first host key is shown %s", got)
	}
	key := harness.NewKey(t)
	must(t, os.WriteFile(key.File, []byte(want.SSHKey), 0o600))
	must(t, os.Remove(key.PublicFile))
	harness.NewGit(t, 2).With(harness.NewSSH(t, server, key).Env()).Run("ls-remote", "--exit-code", server.SSHURL(want.Private))
}

// expectSignInWorks adds a session to the stored ones. Those have expired, but "repo check" has read them.
func expectSignInWorks(t *testing.T, server *harness.Server, token, name string) {
	cookie := http.Header{"Cookie": {signIn(t, server, token)}}
	if response := server.WithToken("").Do(harness.Request{Path: "/" + name, Header: cookie}); response.Status != http.StatusOK {
		t.Errorf("a session of %s: %v", token, response)
	}
}
