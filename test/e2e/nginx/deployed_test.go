package nginx

import (
	"regexp"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// overDefault is a size above nginx's default limit on a body, and above what git sends in one piece.
const overDefault = 4 << 20

func TestALargePushAndItsClone(t *testing.T) {
	t.Parallel()
	s := behindDeployed(t, harness.Options{})
	tip := s.publish(overDefault)
	if got := s.git.Clone(s.remote).Run("rev-parse", "HEAD"); got != tip {
		t.Errorf("cloned %s, want %s", got, tip)
	}
}

// Without --public-url, the links come from the Host and X-Forwarded-Proto that nginx sends.
func TestLFSGoesThroughNginxToo(t *testing.T) {
	t.Parallel()
	s := behindDeployed(t, harness.Options{})
	git, content := harness.NewGitWithLFS(t).With("GIT_SSL_CAINFO="+s.cert).Init(object.SHA1), randomData(overDefault)
	git.Run("lfs", "install", "--local")
	git.Commit(".gitattributes", "*.bin filter=lfs\n")
	git.Commit("large.bin", content)
	git.Run("remote", "add", "origin", s.remote.GitURL())
	git.Run("push", "origin", "main")
	git.Clone(s.remote).Holds("large.bin", content)

	batch := s.curl("/team/app.git/info/lfs/objects/batch", "--header", "Content-Type: application/vnd.git-lfs+json",
		"--data", `{"operation": "upload", "objects": [{"oid": "`+strings.Repeat("a", 64)+`", "size": 1}]}`)
	if answer := harness.Succeeds(t, batch.Wait()); !strings.Contains(answer, `"href":"`+s.remote.URL+"/") {
		t.Errorf("want links to %s: %s", s.remote.URL, answer)
	}
}

func TestAnswersAreNotHeldBack(t *testing.T) {
	t.Parallel()
	gate := harness.NewStoreGate(t)
	large, commit := harness.LargePush("main")
	harness.Start(t, gate.Options(harness.Options{})).Remote("team/app", object.SHA1).MustPush(large)
	s := behindDeployed(t, gate.Options(harness.Options{Args: []string{"--keep-alive", "500ms"}}))
	request := harness.Packets(s.remote.CommandLines("fetch", "sideband-all", "want "+commit.ID.String(), "done")...)
	gate.Close()
	curl := s.curl("/team/app/git-upload-pack", "--data-binary", string(request),
		"--header", "Content-Type: application/x-git-upload-pack-request", "--header", "Git-Protocol: version=2")
	curl.Await(regexp.MustCompile("(0005\x02)"))
	gate.Open()
	harness.Succeeds(t, curl.Wait())
}

func TestRequestsAreNotHeldBack(t *testing.T) {
	t.Parallel()
	s := behindDeployed(t, harness.Options{Args: []string{"--stall-timeout", "2s"}})
	curl := s.curl("/team/app/git-receive-pack", "--request", "POST", "--upload-file", "-",
		"--header", "Content-Type: application/x-git-receive-pack-request")
	_, err := curl.Stdin.Write([]byte("00"))
	must(t, err)
	s.server.AwaitLog(t, "the client stalled") // So the server has a request that has not ended.
}

func TestALongPollIsWokenByAPush(t *testing.T) {
	t.Parallel()
	s := behindDeployed(t, harness.Options{})
	s.publish(1)
	now := harness.Decode[struct{ Next string }](t, s.server.Get("/api/v1/repos/team/app/events?after=now&wait=0").Body)
	poll := s.curl("/api/v1/repos/team/app/events?wait=1m&after=" + now.Next)
	tip := s.publish(1)
	if answer := harness.Succeeds(t, poll.Wait()); !strings.Contains(answer, tip) {
		t.Errorf("want the push of %s: %s", tip, answer)
	}
}

func TestTheLogHasTheClientsAddressAndNotItsClaim(t *testing.T) {
	t.Parallel()
	s := behindDeployed(t, harness.Options{})
	s.curl("/api/v1/repos/team/missing", "--interface", "127.0.0.2", "--header", "X-Forwarded-For: 192.0.2.1").Wait()
	s.server.AwaitLog(t, "address=127.0.0.2")
}

func TestAnEscapedPathArrivesAsItWasSent(t *testing.T) {
	t.Parallel()
	s := behindDeployed(t, harness.Options{})
	s.git.Commit("50% a?b", "content")
	s.publish(1)
	if got := harness.Succeeds(t, s.curl("/api/v1/repos/team/app/raw/50%25%20a%3Fb").Wait()); got != "content" {
		t.Errorf("got %q", got)
	}
}
