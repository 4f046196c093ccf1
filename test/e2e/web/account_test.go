package web

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// newUser returns the client of a new user, who has one grant.
func newUser(t *testing.T, admin harness.Client, repo, level string) harness.Client {
	t.Helper()
	body := fmt.Sprintf(`{"user": %q, "grants": [{"repo": %q, "access": %q}]}`, harness.UniqueName(), repo, level)
	return admin.WithToken(harness.Decode[api.NewToken](t, admin.API(http.MethodPost, "/tokens", body).Body).Token)
}

func openAs(t *testing.T, c harness.Client, path string) page {
	t.Helper()
	return load(t, c, http.StatusOK, harness.Request{Path: path})
}

func idOf(token string) string {
	id, _ := access.IDOfToken(token)
	return string(id)
}

// grantsOf returns what the server says that a token may do, or its status if it refuses the token.
func grantsOf(t *testing.T, c harness.Client, token string) string {
	t.Helper()
	answer := c.WithToken(token).API(http.MethodGet, "/user", "")
	if answer.Status != http.StatusOK {
		return fmt.Sprint(answer.Status)
	}
	var described []string
	for _, g := range harness.Decode[api.Caller](t, answer.Body).Grants {
		described = append(described, strings.TrimSpace(g.Access+" "+g.Repo+" "+g.Ref))
	}
	return strings.Join(described, ", ")
}

func TestOwnTokens(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t)
	ana, other := newUser(t, server.Client, "team/*", "write"), newUser(t, server.Client, "team/*", "write")
	list := openAs(t, ana, "/").follow("Account").omits(idOf(other.Token))
	list.row(idOf(ana.Token)).contains("This session", "write team/*", "never expires")

	same := list.press("Create token", http.StatusOK).first("secret").text()
	equal(t, "by default", grantsOf(t, ana, same), "write team/*")
	limited := list.press("Create token", http.StatusOK, "scope", "limited", "repos", " Team/a ,team/b,", "access", "write", "refs", "agent/*", "expires", "1h")
	equal(t, "the cache", limited.Header.Get("Cache-Control"), "no-store")
	token := limited.first("secret").text()
	equal(t, "limited", grantsOf(t, ana, token), "write team/a refs/heads/agent/*, write team/b refs/heads/agent/*")

	list.isRefused("Create token", http.StatusForbidden, "more than your own", "scope", "limited", "repos", "team/a", "access", "admin", "expires", "7d")
	list.isRefused("Create token", http.StatusBadRequest, "<b>", "scope", "limited", "repos", `"><b>`).omits("<b>")
	list.isRefused("Create token", http.StatusBadRequest, "name the repositories", "scope", "limited")
	list.isRefused("Create token", http.StatusBadRequest, "Only these repositories", "repos", "team/a")

	list = limited.follow("Done").omits(token)
	equal(t, "the rows", len(list.all("li")), 3)
	row := list.row(idOf(token)).contains("expires").omits(token)
	row.by(project{Remote: other.Remote("", "")}).press("Revoke", http.StatusNotFound).contains("no such")
	successor := row.press("Rotate", http.StatusOK).first("secret").text()
	list = row.press("Revoke", http.StatusOK).contains("still work: " + idOf(successor)).follow("Done")
	equal(t, "revoked", grantsOf(t, ana, token), "401")
	equal(t, "its successor", grantsOf(t, ana, successor), "write team/a refs/heads/agent/*, write team/b refs/heads/agent/*")
	list.row(idOf(successor)).contains("to replace "+idOf(token)).press("Revoke", http.StatusSeeOther).omits(idOf(successor))
}

func TestTokensThatFollowTheirUser(t *testing.T) {
	t.Parallel()
	server, user := harness.Shared(t), harness.UniqueName()
	admin := project{t: t, server: server}.admin
	admin("user", "add", user)
	ana, other := server.WithToken(admin("token", "create", "--user", user)), admin("token", "create", "--user", user)
	list := openAs(t, ana, "/-/tokens")
	list.row(idOf(other)).contains("whatever you may do")
	token := list.press("Create token", http.StatusOK).first("secret").text()
	admin("grant", "add", "user:"+user, "--repo", "team/*", "--access", "read")
	equal(t, "after a new grant", grantsOf(t, ana, token), "read team/*")
}

func TestOwnTokensArePaged(t *testing.T) {
	t.Parallel()
	ana := newUser(t, harness.Shared(t).Client, "team/*", "read")
	for range 50 {
		ana.API(http.MethodPost, "/tokens", `{"grants": [{"repo": "team/a", "access": "read"}]}`)
	}
	first := openAs(t, ana, "/-/tokens")
	second := first.follow("Next")
	equal(t, "the rows", fmt.Sprint(len(first.all("li")), len(second.all("li"))), "50 1")
	equal(t, "the page before", second.follow("Previous").text(), first.text())
}

func TestOwnKeys(t *testing.T) {
	t.Parallel()
	ana, key := newUser(t, harness.Shared(t).Client, "team/*", "read"), harness.NewKey(t)
	public, err := os.ReadFile(key.PublicFile)
	check(t, err)
	private, err := os.ReadFile(key.File)
	check(t, err)
	typed := strings.TrimSpace(string(public)) + " <ana>@laptop\r\n"
	keys := func() []api.Key { return harness.Decode[api.Keys](t, ana.API(http.MethodGet, "/keys", "").Body).Keys }

	list := openAs(t, ana, "/-/tokens").follow("SSH keys").contains("You have none")
	list.press("Add key", http.StatusBadRequest, "public_key", string(private)).contains("private key").omits("BEGIN")
	list.isRefused("Add key", http.StatusBadRequest, "no SSH public key", "public_key", "</textarea>")
	list = list.press("Add key", http.StatusSeeOther, "public_key", typed)
	list.isRefused("Add key", http.StatusConflict, "added before", "public_key", typed)
	list.row("<ana>@laptop").contains(keys()[0].Fingerprint, "read team/*", "never expires").press("Remove", http.StatusSeeOther).contains("You have none")
	equal(t, "the keys that are left", len(keys()), 0)
}

func TestCreatingARepository(t *testing.T) {
	t.Parallel()
	server, owner := harness.Shared(t), harness.UniqueName()
	writer, admin := newUser(t, server.Client, owner+"/*", "write"), newUser(t, server.Client, owner+"/*", "admin")
	described := func(name string) string {
		r := harness.Decode[api.Repository](t, server.API(http.MethodGet, "/repos/"+name, "").Body)
		return r.Visibility + " " + r.ObjectFormat
	}
	openAs(t, newUser(t, server.Client, owner+"/*", "read"), "/").omits("New repository")
	blank := openAs(t, writer, "/").follow("New repository")
	blank.isRefused("Create repository", http.StatusBadRequest, "OWNER/NAME", "name", "app")
	blank.isRefused("Create repository", http.StatusForbidden, "no write access", "name", "other/app")
	blank.isRefused("Create repository", http.StatusForbidden, "admin access", "name", owner+"/app", "visibility", "public", "object_format", "sha256")
	blank.press("Create repository", http.StatusSeeOther, "name", " "+owner+"/App.git ").contains("This repository is empty", "App").omits("Settings")
	equal(t, "by default", described(owner+"/app"), "private sha1")
	blank.isRefused("Create repository", http.StatusConflict, "exists", "name", owner+"/app")

	openAs(t, admin, "/-/new").press("Create repository", http.StatusSeeOther, "name", owner+"/open", "visibility", "public", "object_format", "sha256")
	equal(t, "as chosen", described(owner+"/open"), "public sha256")
}
