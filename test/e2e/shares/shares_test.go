package shares

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestStrangersWhoAskForTooMuchHoldUpNobodyElse(t *testing.T) {
	t.Parallel()
	s := start(t)
	stranger := s.WithToken("")
	conns := s.fillQueue(stranger, "git_query", stuckArchive)
	s.expect(stranger.Get(appRoute+"/diff"), http.StatusTooManyRequests, `"too_many_requests"`, "callers without a token")
	s.expect(stranger.Get("/team/app/archive/main.zip"), http.StatusTooManyRequests, "<html", "callers without a token")

	s.expect(s.mint(s.Client, "ann").Get(appRoute+"/diff"), http.StatusOK, "+content")
	s.expect(stranger.Get(appRoute+"/diff"), http.StatusOK, "+content") // It needs no git any more.
	// Git keeps its token to itself, since the repository is public.
	harness.NewGit(t, 2).Clone(s.remote).Holds("stuck", "content")

	for _, conn := range conns {
		conn.Close()
	}
	s.awaitLoad("git_query", 0, 0)
}

func TestAUserHasOneShareWithAllTokensAndKeys(t *testing.T) {
	t.Parallel()
	gate := harness.NewStoreGate(t)
	large, file := harness.LargeFilePush("large")
	writer := harness.Start(t, gate.Options(harness.Options{}))
	writer.Remote("team/app", format).MustPush(large)
	s := startWith(t, gate.Options(harness.Options{}))
	stuckFetch := func(n int) harness.Request { // The depth keeps the requests from sharing an answer.
		lines := s.remote.CommandLines("fetch", "want "+file.String(), fmt.Sprint("deepen ", n+1), "done")
		return s.remote.Request(harness.UploadPack, 2, harness.Packets(lines...))
	}
	ann, annsKey, bobsKey := s.mint(s.Client, "ann"), harness.NewKey(t), harness.NewKey(t)
	s.AddKey(annsKey, reader("ann"))
	s.AddKey(bobsKey, reader("bob"))
	gate.Close()
	conns := s.fillQueue(ann, "git_fetch", stuckFetch)

	const refusal = "the user ann has used up their share of fetches"
	s.expect(s.mint(ann, "ann").Do(stuckFetch(1000)), http.StatusTooManyRequests, refusal)
	for _, version := range []int{0, 2} {
		git := harness.NewGit(t, version)
		s.requireContains(git.Fails("-c", "http.extraHeader=Authorization: Bearer "+ann.Token, "clone", s.URL+"/team/app"), refusal, "429")
		s.requireContains(git.With(harness.NewSSH(t, s.Server, annsKey).Env()).Fails("clone", s.SSHURL("team/app")), refusal)
	}

	bob, cloned := harness.NewGit(t, 2).With(harness.NewSSH(t, s.Server, bobsKey).Env()), make(chan harness.Result, 1)
	go func() { cloned <- bob.Try("clone", s.SSHURL("team/app")) }()
	s.awaitLoad("git_fetch", running+1, waiting)
	for _, conn := range conns {
		conn.Close()
	}
	s.awaitLoad("git_fetch", 1, 0)
	gate.Open()
	harness.Succeeds(t, <-cloned)
}

func TestANodeThatIsFullSaysSo(t *testing.T) {
	t.Parallel()
	s := start(t)
	// Each user takes half of what is left.
	sent, nowRunning, nowWaiting := 0, 0, 0
	for user := 0; nowWaiting < 2*waiting; user++ {
		c := s.mint(s.Client, fmt.Sprint("user", user))
		nowRunning += (2*running - nowRunning + 1) / 2
		nowWaiting += (2*waiting - nowWaiting + 1) / 2
		for ; sent < nowRunning+nowWaiting; sent++ {
			s.send(c, stuckArchive(sent))
		}
		s.awaitLoad("git_query", nowRunning, nowWaiting)
	}
	s.expect(s.Get(appRoute+"/diff"), http.StatusServiceUnavailable, `"busy"`)
}

func TestAGitThatMakesNoProgressIsStopped(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.Stop()
	options := s.Options
	options.Args = []string{"--git-stall-timeout", "100ms"}
	s.Server = harness.Start(t, options)
	s.expect(s.Get(appRoute+"/diff?path=stuck"), http.StatusRequestEntityTooLarge, "git made no progress", "--git-stall-timeout")
	s.awaitLoad("git_query", 0, 0)
}

func TestAGitThatRunsOutOfMemoryDoesNotBlameTheRepository(t *testing.T) {
	t.Parallel()
	greedy := harness.FakeGit(t, `[ "$1" = diff-tree ] || exec "$git" "$@"; echo "fatal: Out of memory, malloc failed" >&2; exit 128`)
	s := start(t)
	s.Stop()
	s.Server = harness.Start(t, harness.Options{Store: s.Options.Store, Env: []string{greedy}})
	said := string(s.Get(appRoute + "/diff").Body)
	s.requireContains(said, "git needs too much memory", "--git-memory")
	if strings.Contains(said, "corrupt") {
		t.Error(said)
	}
}

func TestTheBodiesOfCommitsAreSharedOut(t *testing.T) {
	t.Parallel()
	s := start(t)
	commit := func(branch string, padding int) harness.Request {
		body := strings.Repeat(" ", padding) + `{"branch": "` + branch + `", "from": "main", "message": "Empty", "allow_empty": true}`
		return harness.Request{Method: http.MethodPost, Path: appRoute + "/commits", Body: []byte(body)}
	}
	// There is room for four. Which one is refused depends on the order of the server's reads.
	var unfinished []net.Conn
	answers := make(chan string, 5)
	for range cap(answers) {
		conn := s.Dial()
		unfinished = append(unfinished, conn)
		go func() {
			status, _ := bufio.NewReader(conn).ReadString('\n')
			answers <- status
		}()
		const head = "POST %s/commits HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n"
		fmt.Fprintf(conn, head+"%s", appRoute, s.Token, api.MaxCommitBody, strings.Repeat(" ", 31<<20))
	}
	s.requireContains(<-answers, "429")
	s.expect(s.Do(commit("small", 0)), http.StatusCreated)
	writer := s.API(http.MethodPost, "/tokens", `{"user": "ann", "grants": [{"repo": "team/app", "access": "write"}]}`)
	s.expect(s.WithToken(harness.Decode[api.NewToken](t, writer.Body).Token).Do(commit("ann", 8<<20)), http.StatusCreated)

	for _, conn := range unfinished {
		conn.Close()
	}
	harness.Eventually(t, func() error {
		if got := s.Do(commit("later", 31<<20)); got.Status != http.StatusCreated {
			return errors.New(got.String())
		}
		return nil
	})
}
