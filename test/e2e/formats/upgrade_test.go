package formats

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// shownFormat returns the format on a node's status page.
func shownFormat(t *testing.T, server *harness.Server) string {
	t.Helper()
	match := formatOnPage.FindSubmatch(server.Get("/-/status").Body)
	if match == nil {
		t.Fatal("the status page shows no format")
	}
	return string(match[1])
}

var formatOnPage = regexp.MustCompile(`Store format(?:\s*<[^>]*>)+\s*(\d+)`)

func TestAnUpgradeAsksFirstAndReachesRunningNodes(t *testing.T) {
	b := newSharedBucket(t, "--retain", "1s") // Nodes then patrol every two seconds.
	b.released.Stop()
	node, other := b.serve(), b.serve()
	doctor := func() string {
		return succeeds(t, harness.Refkeeper(t, b.bucket.Env(), "doctor", "--store", b.bucket.URL(), "--cache", t.TempDir()))
	}

	declined := node.CommandOnTerminal("n\n", "store", "upgrade")
	expectText(t, declined.Stderr, "Stop every node of an older release first", "from format 1 to format 2?", "was not upgraded")
	expectText(t, doctor(), "format 1: ", "refkeeper store upgrade")
	if got := shownFormat(t, node); got != "1" || declined.Code != 1 {
		t.Fatalf("the status page shows format %s after %v", got, declined)
	}

	expectText(t, succeeds(t, node.CommandOnTerminal("y\n", "store", "upgrade")), "Upgraded the store from format 1 to format 2.")
	expectText(t, succeeds(t, node.Command("store", "upgrade")), "already has format 2")
	expectText(t, doctor(), "format 2, the newest")
	harness.Eventually(t, func() error {
		if shownFormat(t, other) != "2" {
			return errors.New("the other node still writes format 1")
		}
		return nil
	})
}

// awaitFailedPatrol waits until the released node's patrol next fails on a repository.
func (b *sharedBucket) awaitFailedPatrol(id string) {
	b.t.Helper()
	logged := len(b.released.Log())
	harness.Eventually(b.t, func() error {
		if !strings.Contains(b.released.Log()[logged:], "job=patrol repository="+id) {
			return errors.New("the patrol has not failed on the repository")
		}
		return nil
	})
}

func TestTheFirstReleaseFailsSafeAfterAnUpgrade(t *testing.T) {
	const source, fork = "team/source", "team/fork"
	b := newSharedBucket(t, "--retain", "1s") // Its patrol then tries to sweep every two seconds.
	must(t, b.tryPush(b.released, app, 100))
	must(t, b.tryPush(b.released, source, 100))
	node := b.serve()
	b.fork(node, source, fork)
	succeeds(t, node.Command("store", "upgrade", "--yes"))
	must(t, b.tryPush(node, app, largeFile))
	must(t, b.tryPush(node, fork, 100))
	id := harness.Decode[api.Repository](t, node.API(http.MethodGet, "/repos/"+app, "").Body).ID
	node.Stop()
	b.awaitFailedPatrol(id) // Any sweep that it began in format 1 is then over.
	before := b.keysUnder(keys.RepoPrefix + id)

	// The released node still remembers app as it was in format 1, and tries to build on that.
	if err := b.tryPush(b.released, app, 100); err == nil {
		t.Error("it accepted a push")
	}
	for _, response := range []harness.Response{
		b.released.Remote(app, object.SHA1).Advertise(harness.UploadPack, 0),
		b.released.API(http.MethodPost, "/repos/"+app+"/gc", `{"retain":"0s"}`),
		b.released.API(http.MethodPost, "/repos/"+app+"/compact", `{"full":true}`),
		b.released.API(http.MethodPost, "/repos/"+app+"/fork", `{"name":"team/refused"}`),
		b.released.API(http.MethodDelete, "/repos/"+app, ""),
		b.released.API(http.MethodPost, "/repos", `{"name":"`+app+`"}`),
	} {
		expectText(t, string(response.Body), "format 2", "upgrade Refkeeper")
	}
	b.awaitFailedPatrol(id)
	// It can still sweep a source of format 1, and must keep what a fork that it cannot read has pinned.
	call(t, b.released, http.MethodDelete, source, "", "")
	call(t, b.released, http.MethodPost, source, "/gc", `{"retain":"0s"}`)
	delete(b.pushed, source)
	b.released.Stop()

	after := b.keysUnder(keys.RepoPrefix + id)
	for _, key := range before {
		if !slices.Contains(after, key) {
			t.Errorf("%s was deleted", key)
		}
	}
	b.expectWhole(b.serve())

	restarted := harness.Launch(t, b.bucket.Env(), harness.ReleasedBinary(t), "serve", "--store", b.bucket.URL(), "--listen", "127.0.0.1:0").Wait()
	if restarted.Code != 1 || !strings.Contains(restarted.Stderr, "format 2") {
		t.Errorf("it must not start again: %v", restarted)
	}
}
