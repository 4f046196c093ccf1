package web

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func signIn(t *testing.T, c harness.Client, token, next string) (cookie *http.Cookie, location string) {
	t.Helper()
	answer := load(t, c.WithToken(""), http.StatusSeeOther, form("/-/sign-in?next="+url.QueryEscape(next), url.Values{"token": {token}}))
	cookie, err := http.ParseSetCookie(answer.Header.Get("Set-Cookie"))
	check(t, err)
	return cookie, answer.Header.Get("Location")
}

func with(cookie *http.Cookie, path string) harness.Request {
	return harness.Request{Path: path, Header: http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}}}
}

func TestTheCookieCountsOnlyForPagesAndEndsWithItsToken(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	p.Create()
	open := harness.UniqueName() + "/open"
	p.admin("repo", "create", open, "--public")
	token, nobody := p.admin("token", "create", "--user", "<ana>", "--repo", p.Name, "--access", "read"), p.WithToken("")

	cookie, _ := signIn(t, nobody, " "+token[:20]+"\r\n"+token[20:]+" \n", "")
	equal(t, "the attributes", fmt.Sprint(cookie.HttpOnly, cookie.SameSite == http.SameSiteLaxMode, cookie.Secure, " ", cookie.Path), "true true false /")
	home := load(t, nobody, http.StatusOK, with(cookie, "/"+p.Name)).contains("<ana>", "Sign out")
	equal(t, "the policy", strings.HasPrefix(home.Header.Get("Content-Security-Policy"), "default-src 'none'; style-src 'self'; img-src 'self';"), true)
	for _, path := range []string{"/api/v1/repos/" + p.Name, "/" + p.Name + "/info/refs?service=git-upload-pack", "/" + p.Name + "/info/lfs/locks"} {
		load(t, nobody, http.StatusUnauthorized, with(cookie, path))
		load(t, p.WithToken(cookie.Value), http.StatusUnauthorized, harness.Request{Path: path})
	}

	p.admin("token", "revoke", token)
	load(t, nobody, http.StatusUnauthorized, with(cookie, "/"+p.Name)).first("form").contains("revoked")
	load(t, nobody, http.StatusOK, with(cookie, "/"+open)).contains(open, "Sign in")
	load(t, nobody, http.StatusUnauthorized, form("/-/sign-in", url.Values{"token": {token}})).contains("unknown").omits(token)
}

func TestNoAnswerToASessionIsStored(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Shared(t))
	p.commit("Add", "a", "secret")
	p.push("main")
	cookie, _ := signIn(t, p.Client, p.Token, "")
	for _, path := range []string{"", "/raw/main/a", "/media/main/a", "/archive/main.zip", "/diff?to=main", "/raw/main/missing"} {
		request := with(cookie, "/"+p.Name+path)
		answer := p.WithToken("").Do(request)
		equal(t, path, answer.Header.Get("Cache-Control"), "no-store")
		request.Header.Set("If-None-Match", answer.Header.Get("ETag"))
		equal(t, path+" again", p.WithToken("").Do(request).Header.Get("Cache-Control"), "no-store")
	}
}

func TestSigningInAgainEndsTheSessionThatItReplaces(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t)
	cookie, _ := signIn(t, server.Client, server.Token, "")
	again := form("/-/sign-in", url.Values{"token": {server.Token}})
	again.Header.Set("Cookie", cookie.Name+"="+cookie.Value)
	load(t, server.WithToken(""), http.StatusSeeOther, again)
	load(t, server.WithToken(""), http.StatusUnauthorized, with(cookie, "/-/status"))
}

func TestACookieThatHoldsATokenIsRefusedAndDeleted(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t)
	old := &http.Cookie{Name: "refkeeper", Value: base64.RawURLEncoding.EncodeToString([]byte(server.Token))}
	answer := load(t, server.WithToken(""), http.StatusUnauthorized, with(old, "/-/status"))
	equal(t, "deleted", strings.Contains(answer.Header.Get("Set-Cookie"), "Max-Age=0"), true)
}

func TestSigningInLeadsOnlyWithinTheSite(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t)
	for next, want := range map[string]string{
		"/a/b/tree/main/x%20%23%FF?view=source": "/a/b/tree/main/x%20%23%FF?view=source",

		"": "/", "//other.invalid/x": "/", "https://other.invalid": "/", "javascript:x": "/", "/\t/other.invalid": "/",
		`/\other.invalid`: "/%5Cother.invalid", "///other.invalid": "/other.invalid", "/.//other.invalid": "/other.invalid", "/%2Fother.invalid": "/other.invalid",
	} {
		_, got := signIn(t, server.Client, server.Token, next)
		equal(t, next, got, want)
	}
}

func TestBehindAProxy(t *testing.T) {
	t.Parallel()
	const origin, prefix = "https://git.example.com", "/code"
	server := harness.Start(t, harness.Options{Args: []string{"--public-url", origin + prefix + "/"}}.WithSSH())
	p := newProject(t, server)
	p.commit("Add", "README.md", "[a](a) ![a](/a)", "a", "")
	p.push("main")

	cookie, location := signIn(t, p.Client, p.Token, "/"+p.Name)
	equal(t, "the cookie and the redirect", fmt.Sprint(cookie.Secure, " ", cookie.Path, " ", location), "true /code/ /code/"+p.Name)
	for from, status := range map[string]int{origin: http.StatusSeeOther, "https://other.invalid": http.StatusForbidden} {
		request := form("/-/sign-out", nil)
		request.Header.Set("Origin", from)
		load(t, p.Client, status, request)
	}

	clone := p.open("").all("clone")
	equal(t, "HTTPS", clone[0].first("input").attribute("value"), origin+prefix+"/"+p.Name+".git")
	equal(t, "SSH", clone[1].first("input").attribute("value"), "ssh://git@"+strings.Replace(server.SSHAddress(), "127.0.0.1", "git.example.com", 1)+"/"+p.Name+".git")
	for seen, queue := map[string]bool{}, []string{"/"}; len(queue) > 0; queue = queue[1:] {
		for n := range load(t, p.Client, http.StatusOK, harness.Request{Path: queue[0]}).root.Descendants() {
			for _, a := range n.Attr {
				switch path, ok := strings.CutPrefix(a.Val, prefix); {
				case a.Key != "href" && a.Key != "src" && a.Key != "action", a.Val == "", strings.HasPrefix(a.Val, "#"):
				case !ok:
					t.Errorf("%s links to %s", queue[0], a.Val)
				case !seen[path] && (page{root: n}).attribute("method") != "post":
					seen[path], queue = true, append(queue, path)
				}
			}
		}
	}
}

func TestTheListHasWhatTheCallerMayRead(t *testing.T) {
	t.Parallel()
	p, owner := newProject(t, harness.Shared(t)), harness.UniqueName()
	for i := range 50 {
		p.server.Remote(fmt.Sprintf("%s/App%02d", owner, i), object.SHA1).Create()
	}
	p.admin("repo", "create", owner+"/open", "--public")
	search := func(token, words string) page {
		return load(t, p.WithToken(token), http.StatusOK, harness.Request{Path: "/?q=" + url.QueryEscape(words)})
	}
	search(p.Token, owner).contains("App00", "App49").omits("/open").follow("Next").contains("/open").omits("App49")
	search(p.Token, " APP07 "+owner).contains("App07").omits("App08")
	reader := p.admin("token", "create", "--user", "ana", "--repo", owner+"/app07", "--access", "read")
	equal(t, "a reader's rows", len(search(reader, owner).contains("App07", "/open").omits("Next").all("li")), 2)
	search("", owner).contains("Sign in").omits("App07").omits("/open")
}
