package ops

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/server/lfshttp"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// stableFields are the fields of a request's log line that are the same in every run.
type stableFields struct {
	Level, Transport, Kind, User, Repository string
	Status                                   int
	Outcome                                  string
}

type line struct {
	stableFields
	Msg, Request, Asked, Error, Address, Credential, Sent string
	Bytes                                                 int
	Duration                                              *float64 `json:"duration_ms"`
}

var (
	asJSON = []string{"--log-format", "json"}
	cited  = regexp.MustCompile(`\(request (\w{16})\)`)
)

// requests returns the log's lines about requests. It fails if any line of the log is not JSON.
func requests(t *testing.T, s *harness.Server) (lines []line) {
	t.Helper()
	for text := range strings.Lines(s.Log()) {
		if !strings.HasSuffix(text, "\n") {
			break // The last line is still being written.
		}
		if l := harness.Decode[line](t, text); l.Msg == "request" {
			lines = append(lines, l)
		}
	}
	return lines
}

// lineOf returns the only log line of the request whose id is in a message that a client got.
func lineOf(t *testing.T, s *harness.Server, message string) (found line) {
	t.Helper()
	id := cited.FindStringSubmatch(message)
	if id == nil {
		t.Fatalf("there is no request id in %q", message)
	}
	harness.Eventually(t, func() error {
		count := 0
		for _, l := range requests(t, s) {
			if l.Request == id[1] {
				found, count = l, count+1
			}
		}
		if count != 1 {
			return fmt.Errorf("%d lines are about %s", count, id[1])
		}
		return nil
	})
	return found
}

func TestChangesAndClonesAreLoggedAndOtherReadsOnlyAtDebug(t *testing.T) {
	t.Parallel()
	for level, reads := range map[string]bool{"info": false, "DEBUG": true} {
		s := harness.Start(t, harness.Options{Args: asJSON, Env: []string{"REFKEEPER_LOG_LEVEL=" + level}}.WithSSH())
		token, key := tokenFor(t, s.Client, "ana"), harness.NewKey(t)
		s.AddKey(key, api.NewCredential{User: "ben", Grants: token.Grants})
		r, git := s.WithToken(token.Token).Remote("team/app", format), harness.NewGit(t, 2).Init(format).With(harness.NewSSH(t, s, key).Env())
		r.Create()
		for _, url := range []string{r.GitURL(), s.SSHURL(r.Name)} {
			git.Commit("file", url)
			git.Run("push", url, "main")
			git.Run("clone", url, t.TempDir())
			git.Run("fetch", url, "main")
		}
		s.Stop()

		var loud []stableFields
		quiet := map[string]bool{}
		for _, l := range requests(t, s) {
			if l.Level == "DEBUG" {
				quiet[l.Transport+" "+l.Kind] = true
			} else {
				loud = append(loud, l.stableFields)
			}
			if len(l.Request) != 16 || l.Duration == nil || l.Address != "127.0.0.1" || l.User == "ana" && l.Credential != token.ID {
				t.Errorf("a line lacks something: %+v", l)
			}
		}
		equal(t, "the lines above debug", fmt.Sprint(loud), fmt.Sprint([]stableFields{
			{"INFO", "http", "api", "admin", "", 201, "ok"}, {"INFO", "http", "api", "admin", "", 201, "ok"},
			{"INFO", "http", "api", "ana", "team/app", 201, "ok"},
			{"INFO", "http", "push", "ana", "team/app", 200, "ok"}, {"INFO", "http", "fetch", "ana", "team/app", 200, "ok"},
			{"INFO", "ssh", "push", "ben", "team/app", 0, "ok"}, {"INFO", "ssh", "fetch", "ben", "team/app", 0, "ok"},
		}))
		for _, kind := range []string{"http advertise", "http fetch", "ssh fetch"} {
			equal(t, kind+" at "+level, quiet[kind], reads)
		}
	}
}

func TestEveryErrorHasTheIDOfItsLine(t *testing.T) {
	t.Parallel()
	gate := harness.NewStoreGate(t)
	large, _ := harness.LargePush("large")
	s, r := gate.StartCold(harness.Options{Args: asJSON}.WithSSH(), large)
	key, main := harness.NewKey(t), branch("main")
	s.AddKey(key, api.NewCredential{User: "ben", Grants: []api.Grant{{Repo: "team/*", Access: "write", Ref: "ben/*"}}})
	ssh := harness.NewSSH(t, s, key)
	git := harness.NewGit(t, 2).Init(format).With(ssh.Env())
	git.Commit("file", "text")
	r.MustPush(main)
	check := func(message string, want stableFields, cause string) {
		t.Helper()
		l := lineOf(t, s, message)
		equal(t, message, l.stableFields, want)
		mentions(t, message, cause)
		mentions(t, l.Error, cause)
	}
	refused := func(kind string, status int) stableFields {
		return stableFields{"INFO", "http", kind, "admin", r.Name, status, "refused"}
	}
	lfs := func(path, body string) string {
		return string(s.Do(harness.Request{Path: "/team/app/info/lfs/" + path, Header: http.Header{"Content-Type": {lfshttp.MediaType}}, Body: []byte(body)}).Body)
	}
	broken := branch("broken")
	broken.Pack = broken.Pack[:40]

	check(s.Command("repo", "create", r.Name).Stderr, refused("api", 409), "already exists")
	check(lfs("objects/batch", `{"operation": "neither"}`), refused("lfs", 400), "the operation must be")
	check(lfs("objects/batch", `{"operation": "download", "objects": [{"oid": "`+strings.Repeat("a", 64)+`"}]}`), refused("lfs", 200), strings.Repeat("a", 64))
	lfs("locks", `{"path": "file"}`)
	check(lfs("locks", `{"path": "file"}`), refused("lfs", 409), "locked")
	check(git.Fails("ls-remote", s.Remote("team/none", format).GitURL()), stableFields{"INFO", "http", "advertise", "admin", "team/none", 404, "refused"}, "not found")
	check(string(r.WithToken("wrong").Remote(r.Name, format).Advertise(harness.UploadPack, 2).Body), stableFields{"INFO", "http", "advertise", "", "", 401, "refused"}, "authentication")
	check(r.Push(main).Verdicts[0], refused("push", 200), "stale info")
	check(r.Push(broken).Unpack, refused("push", 200), "pack")
	check(r.Fetch("want "+strings.Repeat("1", 40), "done").Err, refused("fetch", 200), "not our ref")

	url := s.SSHURL(r.Name)
	check(git.Fails("push", url, "main:other"), stableFields{"INFO", "ssh", "push", "ben", r.Name, 0, "refused"}, "permission denied")
	check(git.Fails("ls-remote", s.SSHURL("other/app")), stableFields{"INFO", "ssh", "fetch", "ben", "other/app", 1, "refused"}, "not found")
	check(ssh.Try(nil, "ls").Stderr, stableFields{"INFO", "ssh", "other", "ben", "", 1, "refused"}, "only Git's commands")
	check(git.Fails("archive", "--remote", url, "nothing"), stableFields{"INFO", "ssh", "fetch", "ben", r.Name, 0, "refused"}, "nothing")

	gate.Damage(harness.LargePushSize / 2)
	check(git.Fails("clone", r.GitURL(), t.TempDir()), stableFields{"WARN", "http", "fetch", "admin", r.Name, 200, "failed"}, "does not match its digest")
	check(git.Fails("clone", url, t.TempDir()), stableFields{"WARN", "ssh", "fetch", "ben", r.Name, 0, "failed"}, "stored data is damaged")
}

func TestRequestsThatShareAFailedAnswerEachGetTheirOwnID(t *testing.T) {
	t.Parallel()
	gate := harness.NewStoreGate(t)
	large, commit := harness.LargePush("main")
	s, r := gate.StartCold(harness.Options{Args: asJSON}, large)
	gate.Damage(0)
	gate.Close()
	calls := []*harness.Call{r.BeginFetch(commit.ID), r.BeginFetch(commit.ID)}
	awaitMetrics(t, s.Client, scraped{"cache_misses_total{cache=responses}": 1, "cache_hits_total{cache=responses}": 1})
	gate.Open()
	for _, call := range calls {
		response := call.Response()
		message := r.Answer(response).Err
		mentions(t, message, "does not match its digest", response.Header.Get("X-Request-Id"))
		equal(t, "the outcome", lineOf(t, s, message).Outcome, "failed")
	}
}

func TestNoTokenReachesTheLog(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Args: []string{"--log-level", "debug"}})
	made := tokenFor(t, s.Client, "ana")
	secret := made.Token[strings.LastIndex(made.Token, "_")+1:]
	for _, token := range []string{made.Token, harness.AdminToken} {
		s.WithToken(token).API(http.MethodDelete, "/keys/"+token, "")
		s.WithToken(token).Get("/api/v1/repos/team/" + token)
		s.WithToken(token).Get("/api/v1/repos?token=" + token)
	}
	s.Get("/api/v1/repos?limit=" + made.Token) // The error quotes only its start.
	s.Get("/api/v1/line%0Alevel=ERROR")
	s.Stop()
	mentions(t, s.Log(), "/keys/rk_"+made.ID+"_REDACTED", "/keys/REDACTED", "limit must be", `line\nlevel=ERROR`)
	for _, part := range []string{secret[:10], harness.AdminToken} {
		if strings.Contains(s.Log(), part) {
			t.Errorf("the log has %s:\n%s", part, s.Log())
		}
	}
}
