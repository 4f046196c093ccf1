package ops

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestWhatLeavesTheServerIsLoggedAndRanked(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Args: asJSON}.WithSSH())
	token, key := tokenFor(t, s.Client, "ana"), harness.NewKey(t)
	s.AddKey(key, api.NewCredential{User: "ben", Grants: token.Grants})
	ana := s.WithToken(token.Token)
	r, git := ana.Remote("team/app", format), harness.NewGit(t, 0).Init(format).With(harness.NewSSH(t, s, key).Env())
	var content string
	for range 40 {
		content += rand.Text()
	}
	git.Commit("file", content)
	git.Run("push", r.GitURL(), "main")
	object := fmt.Sprintf("/team/app.git/info/lfs/objects/%x", sha256.Sum256([]byte(content)))
	ana.Do(harness.Request{Method: http.MethodPut, Path: object, Body: []byte(content)})

	raw := api.Prefix + "/repos/team/app/raw/file"
	git.Run("clone", r.GitURL(), t.TempDir())
	git.Run("clone", r.GitURL(), t.TempDir()) // This answer comes from the cache.
	git.Run("clone", s.SSHURL(r.Name), t.TempDir())
	git.Run("archive", "--remote", s.SSHURL(r.Name), "main")
	etag := ana.Get(raw).Header.Get("ETag")
	ana.Get(api.Prefix + "/repos/team/app/archive")
	ana.Get("/team/app/raw/main/file")
	ana.Get(object)
	// These send no content.
	ana.Do(harness.Request{Method: http.MethodHead, Path: object})
	ana.Do(harness.Request{Method: http.MethodGet, Path: raw, Header: http.Header{"If-None-Match": {etag}}})
	ana.Get(raw + "-missing")
	ana.Get("/team/app")

	page := string(s.Get("/-/status").Body)
	for _, row := range []string{
		`Repositories by requests(?s:.*?)>team/app</th><td>\d+<`, `Callers by bytes(?s:.*?)>ben</th><td>[\d.]+.?K`,
	} {
		if !regexp.MustCompile(row).MatchString(page) {
			t.Errorf("the status page lacks %s", row)
		}
	}
	version := harness.Decode[struct{ Version string }](t, harness.Succeeds(t, s.Command("version", "--json"))).Version
	mentions(t, regexp.MustCompile(`refkeeper_build_info\{.*`).FindString(string(s.Get("/metrics").Body)), fmt.Sprintf(`,version=%q} 1`, version))
	s.Stop()

	got := map[string]int{}
	for _, l := range requests(t, s) {
		if l.Sent == "" {
			continue
		}
		got[strings.Join([]string{l.User, l.Transport, l.Kind, l.Sent}, " ")]++
		isFile := strings.HasSuffix(l.Asked, "/file") || l.Kind == "lfs"
		if l.Level != "INFO" || l.Repository != r.Name || l.Bytes < len(content)/2 || isFile && l.Bytes != len(content) {
			t.Errorf("got the line %+v", l)
		}
	}
	equal(t, "what was sent", fmt.Sprint(got), fmt.Sprint(map[string]int{
		"ana http fetch pack": 2, "ben ssh fetch pack": 1, "ben ssh fetch download": 1,
		"ana http api download": 2, "ana http web download": 1, "ana http lfs download": 1,
	}))
}

func TestTheAuditLogOutlivesAKilledNodeAndARepository(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Options{Args: []string{"--webhook-allow", "loopback", "--no-webhooks"}})
	command := func(args ...string) string {
		t.Helper()
		return harness.Succeeds(t, s.Command(args...))
	}
	actions := func(args ...string) string {
		t.Helper()
		var found []string
		for _, e := range harness.Decode[[]api.AuditEntry](t, command(append([]string{"audit", "--json"}, args...)...)) {
			found = append(found, e.User+" "+e.Action)
		}
		return strings.Join(found, ", ")
	}
	token := tokenFor(t, s.Client, "ana")
	command("repo", "create", "other/lib")
	r := s.WithToken(token.Token).Remote("team/app", format).Create()
	hook := harness.Decode[api.Webhook](t, s.API(http.MethodPost, "/repos/team/app/webhooks", fmt.Sprintf(`{"url": "%s/hook-secret"}`, s.URL)).Body)
	s.API(http.MethodDelete, "/repos/team/app/webhooks/"+hook.ID, "")
	r.MustPush(branch("main"))
	equal(t, "at once", actions("--user", "ana"), "ana push, ana create, admin token-create")
	equal(t, "another user's answer", s.WithToken(token.Token).API(http.MethodGet, "/audit", "").Status, http.StatusForbidden)

	s.Kill()
	s = harness.Start(t, s.Options)
	command("token", "revoke", token.ID)
	command("repo", "delete", "team/app", "--yes")
	command("repo", "gc", "team/app", "--retain", "0", "--yes")
	equal(t, "after the sweep", actions("--repo", "Team/App.git", "--since", "1h"),
		"admin sweep, admin delete, admin token-revoke, ana push, admin webhook-remove, admin webhook-add, ana create, admin token-create")
	equal(t, "the future", actions("--since", "2200-01-01"), "")

	mentions(t, command("audit"), "refs/heads/main created at")
	for _, secret := range []string{token.Token, hook.Secret, "hook-secret"} {
		if strings.Contains(command("audit", "--json"), secret) {
			t.Errorf("the log has the secret %q", secret)
		}
	}
	first := s.Command("audit", "--limit", "2")
	after := regexp.MustCompile(`--after (\S+)\.`).FindStringSubmatch(first.Stderr)
	if after == nil {
		t.Fatal(first)
	}
	equal(t, "the next page", actions("--after", after[1], "--limit", "1"), "admin token-revoke")
	mentions(t, s.Command("audit", "--since", "last tuesday").Stderr, "--since needs a time")
	mentions(t, s.Command("audit", "--repo", "team").Stderr, "give OWNER/NAME")
}
