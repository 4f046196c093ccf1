package damage

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/server/lfshttp"
	"github.com/refkeeper/refkeeper/internal/store/record"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// The repositories of the sample.
const (
	// app has a bitmap, a graph, a ref table, LFS objects, a rule, a webhook, and a push that the backup lacks.
	app = "team/app"
	// source has swept all that it does not need, so only fork's pin and hold keep what fork reads.
	source = "team/source"
	fork   = "team/fork"
	// big has a pack that is large enough for an order and a block table.
	big = "team/big"
	// gone is deleted, and can be undeleted. It is a fork of empty.
	gone  = "team/gone"
	empty = "team/empty"
)

// The contents of the sample's LFS objects.
const (
	largeFile     = "A large file."
	purgedFile    = "A secret."
	inheritedFile = "A file from before the fork."
)

// sample is a store with one key of every kind.
type sample struct {
	// backup is an older copy, in a directory.
	backup              string
	token, revokedToken string

	keys   []key
	states map[string]*snapshot.Snapshot
}

// newSample fills a site. It writes the backup first and copies it in, so the site has a copy's keys too.
func newSample(t *testing.T, s site) *sample {
	options := harness.Options{OwnToken: true, Args: []string{"--retain", "90d", "--no-webhooks", "--webhook-allow", "loopback"}}
	options.Args = append(options.Args, "--ssh-host-key", harness.NewKey(t).File, "--ssh-host-key", harness.NewKeyOfType(t, ssh.KeyAlgoECDSA256).File)
	server := harness.Start(t, options.WithSSH())
	m := &sample{backup: server.Options.Store}
	git := writeApp(t, server)
	writeFork(t, server)
	writeBig(t, server)
	run(t, server, "repo", "create", empty)
	run(t, server, "repo", "fork", empty, gone)
	git.Run("push", remote(server, gone).GitURL(), "main")
	run(t, server, "repo", "delete", gone, "--yes")
	m.writeCredentials(t, server)
	server.Stop()
	addBitmap(t, directory(m.backup))

	to := s.options()
	harness.Succeeds(t, harness.Refkeeper(t, to.Env, "store", "copy", m.backup, to.Store, "--cache", t.TempDir()))
	server = serve(t, s)
	// A copy leaves sessions and the signing key behind.
	form := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	server.Do(harness.Request{Path: "/-/sign-in", Header: form, Body: []byte("token=" + m.token)})
	git.Commit("later", "Pushed after the backup.")
	git.Run("push", remote(server, app).GitURL(), "main")
	server.Stop()
	m.finish(t, s)
	return m
}

func remote(server *harness.Server, name string) harness.Remote {
	return server.Remote(name, object.SHA1)
}

func oid(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func lfsPath(name, route string) string { return "/" + name + ".git/info/lfs" + route }

func sendLFS(t *testing.T, server *harness.Server, method, path, body string) {
	header := http.Header{"Content-Type": {lfshttp.MediaType}}
	response := server.Do(harness.Request{Method: method, Path: path, Header: header, Body: []byte(body)})
	if response.Status >= http.StatusBadRequest {
		t.Fatal(response)
	}
}

// commitLFS uploads an object, and commits the pointer that git-lfs would.
func commitLFS(t *testing.T, server *harness.Server, git harness.Git, name, content string) {
	sendLFS(t, server, http.MethodPut, lfsPath(name, "/objects/"+oid(content)), content)
	git.Commit("large", fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", oid(content), len(content)))
}

func writeApp(t *testing.T, server *harness.Server) harness.Git {
	git := harness.NewGit(t, 2).Init(object.SHA1)
	url := remote(server, app).GitURL()
	commitLFS(t, server, git, app, purgedFile)
	git.Run("push", url, "main")
	commitLFS(t, server, git, app, largeFile)
	var updates []byte // More than a manifest holds by itself, of refs and of their transaction.
	for i := range 150 {
		updates = fmt.Appendf(updates, "create refs/heads/%03d/%s HEAD\n", i, strings.Repeat("long-", 40))
	}
	git.Pipe(updates, "update-ref", "--stdin")
	git.Run("push", "--mirror", url)
	run(t, server, "repo", "gc", app, "--lfs", oid(purgedFile))
	run(t, server, "repo", "compact", app, "--full")
	run(t, server, "repo", "protect", app, "main")
	run(t, server, "webhook", "add", app, "http://127.0.0.1:9/never-called")
	sendLFS(t, server, http.MethodPost, lfsPath(app, "/locks"), `{"path":"large"}`)
	return git
}

func writeFork(t *testing.T, server *harness.Server) {
	git := harness.NewGit(t, 2).Init(object.SHA1)
	commitLFS(t, server, git, source, inheritedFile)
	git.Run("push", remote(server, source).GitURL(), "main")
	run(t, server, "repo", "fork", source, fork, "--expires", "90d")
	git.Commit("own", "The fork's own file.")
	git.Run("push", remote(server, fork).GitURL(), "main")
	run(t, server, "repo", "delete", source, "--yes")
	run(t, server, "repo", "gc", source, "--retain", "0s")
}

// noise returns a file that makes a pack larger than 1 MiB.
func noise() string {
	data := make([]byte, 1100<<10)
	rand.Read(data)
	return string(data)
}

func writeBig(t *testing.T, server *harness.Server) {
	git := harness.NewGit(t, 2).Init(object.SHA1)
	git.Commit("noise", noise())
	git.Commit("small", "A small file in a large pack.")
	git.Run("push", remote(server, big).GitURL(), "main")
}

// addBitmap gives app's repacked pack a bitmap, as the first release would have. The current program checks only
// its digest, so any bytes will do.
func addBitmap(t *testing.T, s site) {
	withNode(t, s, func(n *node.Node) {
		binding, err := names.Load(t.Context(), n.Store, app)
		must(t, err)
		_, err = n.Registry.Repo(binding.ID).Publish(t.Context(), publish.Change{Apply: func(ctx context.Context, draft *publish.Draft) error {
			values := n.Registry.Blobs.Batch(binding.ID, draft.Epoch, n.Registry.Version())
			draft.Packs[0].Bitmap = values.Bytes(manifest.KindBitmap, []byte("A bitmap."))
			draft.Commit(manifest.Transaction{Action: manifest.Repack})
			return values.Store(ctx)
		}})
		must(t, err)
	})
}

func (m *sample) writeCredentials(t *testing.T, server *harness.Server) {
	grant := []string{"--user", "ana", "--repo", "team/*", "--access", "read"}
	m.token = run(t, server, append([]string{"token", "create"}, grant...)...)
	m.revokedToken = run(t, server, append([]string{"token", "create"}, grant...)...)
	run(t, server, "token", "revoke", m.revokedToken)
	run(t, server, "user", "add", "ben")
	run(t, server, "team", "add", "core", "ben")
	run(t, server, "quota", "set", "other", "1GiB")
	run(t, server, append([]string{"key", "add", harness.NewKey(t).PublicFile}, grant...)...)
}

// finish adds the keys that only contention, a failed creation and the patrol write, and then records the sample's
// keys and states.
func (m *sample) finish(t *testing.T, s site) {
	ctx := t.Context()
	m.states = map[string]*snapshot.Snapshot{}
	withNode(t, s, func(n *node.Node) {
		for _, name := range []string{app, source, fork, big, gone} {
			binding, err := names.Load(ctx, n.Store, name)
			must(t, err)
			m.states[name], err = n.Registry.Repo(binding.ID).Latest(ctx)
			must(t, err)
		}
		must(t, record.Replace(ctx, n.Store, m.states[app].Repo.TurnsKey(), []manifest.Turn{{Node: "another", Seq: 1}}))
		must(t, record.Replace(ctx, n.Store, manifest.NewRepoID().NoPointerSinceKey(), m.states[app].Time))
	})
	patrol(t, s)
	m.keys = keysOf(t, s)
}
