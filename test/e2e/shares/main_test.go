// Package shares tests that no caller can starve another, and the bounds on git's processes.
package shares

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// These are a lone caller's shares of each queue, on a node with two cores.
const running, waiting = 4, 256

const appRoute = "/api/v1/repos/team/app"

// fixture is a public repository with one commit. Its server's git never ends a diff or
// an archive of the path "stuck", or the check of a pushed pack.
type fixture struct {
	*harness.Server
	t      *testing.T
	remote harness.Remote
	tip    string
}

const stuckGit = `case "$*" in
*stuck | index-pack*incoming.pack) exec sleep 600 ;;
esac
exec "$git" "$@"`

func start(t *testing.T, args ...string) fixture { return startWith(t, harness.Options{Args: args}) }

func startWith(t *testing.T, options harness.Options) fixture {
	options.Env = append(options.Env, "GOMAXPROCS=2", harness.FakeGit(t, stuckGit))
	s := fixture{Server: harness.Start(t, options.WithSSH()), t: t}
	s.remote = s.Remote("team/app", object.SHA1)
	git := harness.NewGit(t, 2).Init(object.SHA1)
	s.tip = git.Commit("stuck", "content")
	git.Run("push", s.remote.GitURL(), "main")
	harness.Succeeds(t, s.Command("repo", "visibility", "team/app", "public"))
	return s
}

func reader(user string) api.NewCredential {
	return api.NewCredential{User: user, Grants: []api.Grant{{Repo: "team/app", Access: "read"}}}
}

// mint returns a client with a token that maker made for a user.
func (s fixture) mint(maker harness.Client, user string) harness.Client {
	made := maker.API(http.MethodPost, "/tokens", `{"user": "`+user+`", "grants": [{"repo": "team/app", "access": "read"}]}`)
	return s.WithToken(harness.Decode[api.NewToken](s.t, made.Body).Token)
}

// stuckArchive is the nth of any number of requests that do not share a run of git.
func stuckArchive(n int) harness.Request {
	return harness.Request{Path: fmt.Sprint(appRoute, "/archive?path=stuck&prefix=", n)}
}

// send leaves a request waiting for its answer.
func (s fixture) send(c harness.Client, r harness.Request) net.Conn {
	request, err := http.NewRequest(r.Method, s.URL+r.Path, strings.NewReader(string(r.Body)))
	if err != nil {
		s.t.Fatal(err)
	}
	if r.Header != nil {
		request.Header = r.Header
	}
	if c.Token != "" {
		request.SetBasicAuth("user", c.Token)
	}
	conn := c.Dial()
	if err := request.Write(conn); err != nil {
		s.t.Fatal(err)
	}
	return conn
}

// fillQueue has a caller take all the slots and waiting places that it can get in an empty queue.
func (s fixture) fillQueue(c harness.Client, queue string, request func(int) harness.Request) (conns []net.Conn) {
	for n := range running + waiting {
		conns = append(conns, s.send(c, request(n)))
	}
	s.awaitLoad(queue, running, waiting)
	return conns
}

func (s fixture) awaitLoad(queue string, running, waiting int) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		metrics := string(s.Get("/metrics").Body)
		for state, count := range map[string]int{"running": running, "waiting": waiting} {
			if line := fmt.Sprintf("queue_%s{queue=%q} %d\n", state, queue, count); !strings.Contains(metrics, line) {
				return fmt.Errorf("the metrics lack %s", line)
			}
		}
		return nil
	})
}

func (s fixture) expect(got harness.Response, status int, phrases ...string) {
	s.t.Helper()
	refused := status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
	if got.Status != status || refused && got.Header.Get("Retry-After") == "" {
		s.t.Errorf("want %d: %v %v", status, got, got.Header)
	}
	s.requireContains(string(got.Body), phrases...)
}

func (s fixture) requireContains(text string, phrases ...string) {
	s.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			s.t.Errorf("%q is missing from %.2000q", phrase, text)
		}
	}
}
