package server_test

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/handoff"
	"github.com/refkeeper/refkeeper/internal/auth/issuer/issuertest"
	"github.com/refkeeper/refkeeper/internal/auth/signin"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// signInSite is two nodes behind a proxy that serves them under /git. The second gets the callbacks, and the first all else.
type signInSite struct {
	t        *testing.T
	url      string
	provider *issuertest.Provider
	// loseCallbacks keeps the provider's answers from the nodes.
	loseCallbacks atomic.Bool
}

func newSignInSite(t *testing.T) *signInSite {
	proxy := httptest.NewUnstartedServer(nil)
	s := &signInSite{t: t, url: "http://" + proxy.Listener.Addr().String() + "/git", provider: issuertest.Start(t)}
	config := node.Defaults()
	config.PublicURL = s.url
	config.OIDC = signin.Config{
		Issuer: s.provider.Issuer(), ClientID: s.provider.ClientID, ClientSecret: s.provider.ClientSecret, GroupsClaim: "groups", TeamPrefix: "oidc:",
	}
	shared := storetest.NewMemory()
	first, second := startNodeWith(t, shared, config, io.Discard), startNodeWith(t, shared, config, io.Discard)
	proxy.Config.Handler = http.StripPrefix("/git", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/-/oidc/callback":
			first.handler.ServeHTTP(w, r)
		case !s.loseCallbacks.Load():
			second.handler.ServeHTTP(w, r)
		}
	}))
	proxy.Start()
	t.Cleanup(proxy.Close)
	return s
}

// visitor is a browser, and the page that it shows.
type visitor struct {
	*signInSite
	client        *http.Client
	address, page string
}

func (s *signInSite) newVisitor() *visitor {
	jar, _ := cookiejar.New(nil) // It never fails.
	return &visitor{signInSite: s, client: &http.Client{Jar: jar}}
}

func (v *visitor) do(r *http.Request, status int, texts ...string) *visitor {
	v.t.Helper()
	response, err := v.client.Do(r)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	var body bytes.Buffer
	_, _ = body.ReadFrom(response.Body) // A short page fails the checks below.
	v.address = response.Request.URL.String()
	v.page = html.UnescapeString(body.String())
	for _, text := range append(texts, "") {
		if response.StatusCode != status || !strings.Contains(v.page, text) {
			v.t.Fatalf("%s: want status %d and %q, got %d: %s", v.address, status, text, response.StatusCode, v.page)
		}
	}
	return v
}

func (v *visitor) send(method, address, body string, header http.Header, status int, texts ...string) *visitor {
	v.t.Helper()
	r, err := http.NewRequest(method, address, strings.NewReader(body))
	if err != nil {
		v.t.Fatal(err)
	}
	maps.Copy(r.Header, header)
	return v.do(r, status, texts...)
}

func (v *visitor) open(address string, status int, texts ...string) *visitor {
	v.t.Helper()
	return v.send(http.MethodGet, address, "", nil, status, texts...)
}

func (s *signInSite) admin(method, path, body string, status int) {
	s.t.Helper()
	header := http.Header{"Authorization": {"Bearer token"}, "Content-Type": {"application/json"}}
	s.newVisitor().send(method, s.url+"/api/v1"+path, body, header, status)
}

var providerLink = regexp.MustCompile(`href="([^"]*/-/oidc/start[^"]*)"`)

// signIn follows the link on the sign-in page.
func (v *visitor) signIn(subject, name string, groups []string, status int, texts ...string) *visitor {
	v.t.Helper()
	v.provider.QueueUser(&mockoidc.MockUser{Subject: subject, PreferredUsername: name, Email: "shared@example.test", Groups: groups})
	return v.open(providerLink.FindStringSubmatch(v.page)[1], status, texts...)
}

func (s *signInSite) atSignInPage(next string) *visitor {
	s.t.Helper()
	return s.newVisitor().open(s.url+"/-/sign-in?next="+url.QueryEscape(next), http.StatusOK)
}

func TestSignInAcrossNodesGivesOnlyWhatTeamsWereGranted(t *testing.T) {
	s := newSignInSite(t)
	for name, team := range map[string]string{"app": "oidc:dev", "vault": "ops"} {
		s.admin("POST", "/repos", `{"name":"team/`+name+`"}`, http.StatusCreated)
		s.admin("POST", "/teams", `{"name":"`+team+`"}`, http.StatusOK)
		s.admin("POST", "/grants", `{"holder":"team:`+team+`","grants":[{"repo":"team/`+name+`","access":"read"}]}`, http.StatusOK)
	}
	wanted := s.url + "/team/app/branches?q=a%26b"
	ana := s.newVisitor().open(wanted, http.StatusUnauthorized).signIn("1", "Ana", []string{"dev", "ops"}, http.StatusOK, ">ana<")
	if ana.address != wanted {
		t.Errorf("the sign-in ended at %s", ana.address)
	}
	ana.open(s.url+"/team/vault", http.StatusNotFound)
	ana.open(s.url+"/api/v1/repos", http.StatusUnauthorized)

	// The subject decides who someone is, and neither the name nor the email does.
	s.atSignInPage("/").signIn("1", "renamed", []string{"dev"}, http.StatusOK, ">ana<")
	s.atSignInPage("/team/app").signIn("2", "ana", nil, http.StatusNotFound, ">ana-")
	s.atSignInPage("/-/status").signIn("3", "Admin", nil, http.StatusForbidden, ">admin-")
	s.admin("POST", "/trusts", fmt.Sprintf(`{"issuer":%q,"audience":"a","claims":{"sub":"job"},"user":"ci","grants":[{"repo":"*","access":"read"}]}`, s.provider.Issuer()), http.StatusCreated)
	s.atSignInPage("/").signIn("4", "ci", nil, http.StatusOK, ">ci-")

	for _, next := range []string{"//other.invalid/x", "https://other.invalid", "/" + strings.Repeat("x", 3000)} {
		if v := s.atSignInPage(next).signIn("1", "ana", []string{"dev"}, http.StatusOK); v.address != s.url+"/" {
			t.Errorf("next=%.30s led to %s", next, v.address)
		}
	}

	s.admin("POST", "/users/ana/disable", "", http.StatusOK)
	ana.open(wanted, http.StatusUnauthorized, "session has ended").signIn("1", "ana", nil, http.StatusUnauthorized, "the user ana is disabled.")
}

var shownSecret = regexp.MustCompile(`data-copy>([^<]+)<`)

func (v *visitor) submit(path, fields string, status int, texts ...string) *visitor {
	v.t.Helper()
	return v.send("POST", v.url+path, fields, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, status, texts...)
}

func (v *visitor) secret() string { return shownSecret.FindStringSubmatch(v.page)[1] }

func (s *signInSite) callWith(token, path string, status int, texts ...string) {
	s.t.Helper()
	s.newVisitor().send("GET", s.url+"/api/v1"+path, "", http.Header{"Authorization": {"Bearer " + token}}, status, texts...)
}

func TestWhatAPersonMakesOnThePagesFollowsTheirUser(t *testing.T) {
	s := newSignInSite(t)
	s.admin("POST", "/teams", `{"name":"oidc:dev"}`, http.StatusOK)
	s.admin("POST", "/grants", `{"holder":"team:oidc:dev","grants":[{"repo":"team/*","access":"admin"}]}`, http.StatusOK)
	key, err := handoff.NewKey()
	if err != nil {
		t.Fatal(err)
	}
	loginPage := handoff.Path + "?key=" + key.Public().String()
	ana := s.newVisitor().open(s.url+loginPage, http.StatusUnauthorized).signIn("1", "ana", []string{"dev"}, http.StatusOK, key.Public().Code())
	login, err := key.Open(ana.submit(loginPage, "expires=90d", http.StatusOK).secret())
	if err != nil || login.Server != s.url {
		t.Fatalf("the answer is for %q: %v", login.Server, err)
	}
	loginID, _ := access.IDOfToken(login.Token)

	ana.submit("/-/new", "name=other/app", http.StatusForbidden)
	ana.submit("/-/new", "name=team/app", http.StatusOK)
	ana.submit("/-/tokens", "expires=1d&scope=limited&repos=other/app&access=read", http.StatusForbidden)
	tokens := []string{
		login.Token,
		ana.submit("/-/tokens", "expires=1d&scope=limited&repos=team/app&access=read", http.StatusOK).secret(),
		ana.submit("/-/tokens/rotate?id="+string(loginID), "", http.StatusOK).secret(),
	}
	expect := func(status int) {
		t.Helper()
		for _, token := range tokens {
			s.callWith(token, "/repos/team/app", status)
		}
	}
	ana.open(s.url+"/-/tokens", http.StatusOK, string(loginID)).submit("/-/sign-out", "", http.StatusOK)
	expect(http.StatusOK)

	bo := s.atSignInPage("/-/tokens").signIn("2", "bo", []string{"dev"}, http.StatusOK, "You have none.")
	bo.submit("/-/tokens/revoke?id="+string(loginID), "", http.StatusNotFound)
	bo.submit("/-/tokens/rotate?id="+string(loginID), "", http.StatusNotFound)

	s.admin("DELETE", "/teams/oidc:dev/members/ana", "", http.StatusOK)
	expect(http.StatusNotFound)
	s.admin("POST", "/users/ana/disable", "", http.StatusOK)
	expect(http.StatusUnauthorized)
	s.newVisitor().submit("/-/sign-in", "token="+login.Token, http.StatusUnauthorized, "the user ana is disabled")
}

func TestACallbackCountsOnlyInTheBrowserThatBeganIt(t *testing.T) {
	s := newSignInSite(t)
	v := s.newVisitor()
	s.loseCallbacks.Store(true)
	var callbacks []string
	for i := range 4 {
		callbacks = append(callbacks, v.open(fmt.Sprint(s.url, "/-/oidc/start?next=/%3Ftab%3D", i), http.StatusOK).address)
	}
	s.loseCallbacks.Store(false)
	s.newVisitor().open(callbacks[1], http.StatusUnauthorized, "another browser")
	v.open(callbacks[0], http.StatusUnauthorized, "another browser") // Only three attempts are kept.
	for _, i := range []int{1, 3} {
		if v.open(callbacks[i], http.StatusOK, ">jane.doe<").address != fmt.Sprint(s.url, "/?tab=", i) {
			t.Errorf("tab %d ended at %s", i, v.address)
		}
	}
	v.open(callbacks[3], http.StatusUnauthorized, "completed already")
	denied := strings.Replace(callbacks[2], "code=", "error=access_denied&error_description=%3Cb%3Eno&x=", 1)
	v.open(denied, http.StatusUnauthorized, `the provider answered "access_denied"`, "next=%2F%3Ftab%3D2")
}

func TestTokensWorkWhileTheProviderIsDown(t *testing.T) {
	s := newSignInSite(t)
	s.provider.SetDown(true)
	s.admin("POST", "/trusts", fmt.Sprintf(`{"issuer":%q,"audience":%q,"claims":{"sub":"job"},"user":"ci","grants":[{"repo":"*","access":"read"}]}`, s.provider.Issuer(), issuertest.Audience), http.StatusCreated)
	jwt := s.provider.Sign(s.provider.Claims("job"))
	withJWT := http.Header{"Authorization": {"Bearer " + jwt}}
	form := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}

	v := s.atSignInPage("/").signIn("1", "ana", nil, http.StatusServiceUnavailable, "identity provider cannot be reached", `name="token"`)
	v.send("POST", s.url+"/-/sign-in", "token=token", form, http.StatusOK, ">admin<")
	v.send("GET", s.url+"/api/v1/repos", "", withJWT, http.StatusServiceUnavailable, "identity provider")
	if strings.Contains(v.page, s.provider.Addr()) {
		t.Errorf("the cause was told: %s", v.page)
	}

	s.provider.SetDown(false)
	v.send("GET", s.url+"/api/v1/repos", "", withJWT, http.StatusOK)
	v.send("POST", s.url+"/-/sign-in", "token="+jwt, form, http.StatusUnauthorized, "cannot begin a session")
	v = s.atSignInPage("/").signIn("1", "ana", nil, http.StatusOK, ">ana<")
	s.provider.SetDown(true)
	v.open(s.url+"/", http.StatusOK, ">ana<")
	v.send("GET", s.url+"/api/v1/repos", "", withJWT, http.StatusOK)
}
