package e2e

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// watchedRepo is the sample on a server that serves nothing else, so that whatever a request
// leaves behind can be seen.
type watchedRepo struct {
	harness.Remote
	sample
	t      *testing.T
	server *harness.Server
	held   []string
	before repository
}

func watch(t *testing.T, f object.Format, options harness.Options) watchedRepo {
	server := harness.Start(t, options)
	w := watchedRepo{t: t, server: server, Remote: server.NewRemote(f)}
	w.sample = fill(w.Remote)
	w.before, w.held = describe(t, w.Remote), server.Holdings()
	return w
}

// hasNoLeftovers requires that nothing was published, and that no temporary file,
// descriptor or child process is left.
func (w watchedRepo) hasNoLeftovers() {
	w.t.Helper()
	w.server.AwaitRelease(w.t, w.held)
	equalRefs(w.t, w.Refs(), w.refs())
	equal(w.t, "the repository", describe(w.t, w.Remote), w.before)
}

func (w watchedRepo) hasNoRequestRunning() {
	w.t.Helper()
	w.server.AwaitRelease(w.t, w.held)
	hasNoRequestRunning(w.t, w.server)
}

// hasNoRequestRunning ends a server, and looks in its stacks for goroutines of requests.
func hasNoRequestRunning(t *testing.T, server *harness.Server) {
	t.Helper()
	stacks := server.QuitWithStacks()
	mentions(t, strings.Join(stacks, ""), "net/http.(*Server).Serve(")
	ofRequest := regexp.MustCompile(`created by (os/exec|\S+/internal/(git|server/)\S*)|\.ServeHTTP\(|/internal/git/(pack|plan)\.`)
	for _, stack := range stacks {
		if ofRequest.MatchString(stack) {
			t.Errorf("left behind: goroutine %s", stack)
		}
	}
}

// largePush is a good push that the server cannot keep in memory, and its body.
func (w watchedRepo) largePush() harness.Request {
	return w.Request(harness.ReceivePack, 0, w.tip().next(noise(9, 2*largePack)).pushTo("refs/heads/large").Encode(w.Format))
}

func cut(r harness.Request, size int) harness.Request {
	r.Body = r.Body[:size]
	return r
}

func TestAClientThatHangsUpLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	gate := harness.NewGate(t)
	w := watch(t, object.SHA1, harness.Options{Env: []string{gate.Env}})
	large := w.largePush()
	fetch := w.Request(harness.UploadPack, 2, harness.Packets(w.CommandLines("fetch", want(w.tip().ID), "done")...))
	for _, partial := range []harness.Request{cut(large, 0), cut(large, 50), cut(large, 500), cut(large, len(large.Body)-1), cut(fetch, 30)} {
		w.Begin(partial).HangUp()
		w.hasNoLeftovers()
	}

	gate.Close()
	call := w.Begin(large).End()
	gate.AwaitArrival()
	if runtime.GOOS == "linux" { // The check below can fail only if these can be seen.
		mentions(t, fmt.Sprint(w.server.Holdings()), "file ", "process ", "descriptor pipe")
	}
	call.HangUp()
	w.hasNoLeftovers()
	w.hasNoRequestRunning()
}

func TestAClientThatHangsUpWhileItsFetchWaitsForTheStoreLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	gate := harness.NewStoreGate(t)
	large, commit := harness.LargePush("main")
	server, r := gate.StartCold(harness.Options{}, large)
	gate.Close()
	call := r.BeginFetch(commit.ID)
	gate.AwaitArrival()
	call.HangUp()
	harness.Eventually(t, func() error {
		if !regexp.MustCompile(`requests_total{[^}]*kind="fetch"`).Match(server.Get("/metrics").Body) {
			return errors.New("the fetch has not ended")
		}
		return nil
	})
	hasNoRequestRunning(t, server)
}

func TestAClientThatStallsIsToldAndCutOff(t *testing.T) {
	t.Parallel()
	w := watch(t, object.SHA1, harness.Options{Args: []string{"--stall-timeout", "1s"}})
	large := w.largePush()
	var calls []*harness.Call
	for _, partial := range []harness.Request{
		cut(large, 0), cut(large, 50), cut(large, 500), cut(large, len(large.Body)-1),
		w.Request(harness.UploadPack, 2, harness.Packets("command=ls-refs")),
	} {
		calls = append(calls, w.Begin(partial))
	}
	// These never get as far as a handler that reads a body, and need only be cut off.
	for _, text := range []string{
		"GET /healthz HTTP/1.1\r\nHost:",
		"POST /a/b/git-receive-pack HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\n\r\n",
		"POST /api/v1/repos HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + w.Token + "\r\nContent-Type: application/json\r\nContent-Length: 10\r\n\r\n{",
	} {
		_, err := io.WriteString(w.Dial(), text)
		must(t, err)
	}
	for _, call := range calls {
		mentions(t, string(call.Response().Body), "--stall-timeout")
	}
	w.hasNoLeftovers()
	w.hasNoRequestRunning()
}

func TestAClientThatStopsReadingIsCutOff(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Args: []string{"--stall-timeout", "1s"}})
	r := server.NewRemote(object.SHA256)
	tip := root(r.Format, noise(10, moreThanSocketsHold))
	r.MustPush(tip.pushTo(mainRef))
	before := server.Holdings()
	r.BeginFetch(tip.ID).Await("packfile", 1)
	harness.Eventually(t, func() error {
		for _, held := range server.Holdings() {
			if !slices.Contains(before, held) && !strings.HasSuffix(held, "(deleted)") { // The answer may stay cached.
				return fmt.Errorf("the server still holds %s", held)
			}
		}
		return nil
	})
}
