package signin_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/refkeeper/refkeeper/internal/auth/issuer/issuertest"
	"github.com/refkeeper/refkeeper/internal/auth/signin"
	"github.com/refkeeper/refkeeper/internal/base/fault"
)

const callback = "https://git.test/-/oidc/callback"

type rig struct {
	t      *testing.T
	mock   *issuertest.Provider
	config signin.Config
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	mock := issuertest.Start(t)
	return &rig{t, mock, signin.Config{Issuer: mock.Issuer(), ClientID: mock.ClientID, ClientSecret: mock.ClientSecret, GroupsClaim: "groups"}}
}

// node returns a Provider that has seen nothing yet.
func (r *rig) node() *signin.Provider {
	p := signin.New(r.config, http.DefaultTransport, slog.New(slog.DiscardHandler))
	r.t.Cleanup(p.Close)
	return p
}

// visit does what a browser does, and returns what it brings back.
func (r *rig) visit(node *signin.Provider) (signin.Attempt, url.Values) {
	r.t.Helper()
	address, attempt, err := node.Begin(r.t.Context(), callback)
	r.check(err)
	request, err := http.NewRequest(http.MethodGet, address, nil)
	r.check(err)
	response, err := http.DefaultTransport.RoundTrip(request)
	r.check(err)
	defer response.Body.Close()
	back, err := response.Location()
	r.check(err)
	return attempt, back.Query()
}

func (r *rig) signIn(node *signin.Provider) (signin.Person, error) {
	attempt, answer := r.visit(node)
	return node.Finish(r.t.Context(), callback, attempt, answer)
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) failed(what string, err error, code fault.Code, reason string) {
	r.t.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), r.config.ClientSecret) {
		r.t.Errorf("%s: got %v, want code %d and %q", what, err, code, reason)
	}
}

func TestWhoSignedIn(t *testing.T) {
	r := newRig(t)
	plain := r.config
	for _, c := range []struct {
		name, groups string
		scopes       []string
		claims       issuertest.Claims
		want         string
	}{
		{want: "jane.doe [engineering design]"},
		{name: "email", want: "jane.doe@example.com [engineering design]"},
		{scopes: []string{"email", "openid"}, want: "jane.doe@example.com []"},
		{scopes: []string{"openid"}, want: "1234567890 []"},
		{claims: issuertest.Claims{"groups": "one group"}, want: "jane.doe [one group]"},
		{claims: issuertest.Claims{"groups": []string{}}, want: "jane.doe []"},
		{claims: issuertest.Claims{"groups": nil, "preferred_username": nil}, want: "jane.doe [engineering design]"}, // From UserInfo.
		{groups: "realm.roles", claims: issuertest.Claims{"realm": map[string]any{"roles": []string{"a"}}}, want: "jane.doe [a]"},
	} {
		r.config = plain
		r.config.NameClaim = c.name
		r.config.GroupsClaim = cmp.Or(c.groups, "groups")
		r.config.Scopes = c.scopes
		r.mock.ForgeIDTokens(func(claims issuertest.Claims) string {
			for name, value := range c.claims {
				claims = issuertest.With(claims, name, value)
			}
			return r.mock.Sign(claims)
		})
		attempt, answer := r.visit(r.node())
		person, err := r.node().Finish(t.Context(), callback, attempt, answer)
		r.check(err)
		if got := fmt.Sprint(person.Name, " ", person.Teams); got != c.want || person.Issuer != r.mock.Issuer() || person.Subject != "1234567890" {
			t.Errorf("%+v: got %+v", c, person)
		}
	}
}

func TestWrongIDTokensAreRefused(t *testing.T) {
	r := newRig(t)
	node := r.node()
	changing := func(name string, value any) func(issuertest.Claims) string {
		return func(c issuertest.Claims) string { return r.mock.Sign(issuertest.With(c, name, value)) }
	}
	aboutAnother := func(c issuertest.Claims) string { return changing("sub", "other")(issuertest.With(c, "groups", nil)) }
	for _, forgery := range append(r.mock.Forgeries(), []issuertest.Forgery{
		{Name: "another nonce", Make: changing("nonce", "other"), Reason: "nonce"},
		{Name: "no nonce", Make: changing("nonce", nil), Reason: "nonce"},
		{Name: "no subject", Make: changing("sub", nil), Reason: "subject"},
		{Name: "another party", Make: changing("azp", "other"), Reason: "issued to"},
		{Name: "another's UserInfo", Make: aboutAnother, Reason: "another person"},
		{Name: "none", Make: func(issuertest.Claims) string { return "" }, Reason: "not a signed JWT"},
	}...) {
		r.mock.ForgeIDTokens(forgery.Make)
		_, err := r.signIn(node)
		r.failed(forgery.Name, err, fault.Unauthenticated, forgery.Reason)
	}
}

func TestAnAnswerCountsOnlyForItsOwnAttempt(t *testing.T) {
	r := newRig(t)
	node := r.node()
	finish := func(a signin.Attempt, answer url.Values) error {
		_, err := node.Finish(t.Context(), callback, a, answer)
		return err
	}
	mine, myAnswer := r.visit(node)
	_, theirAnswer := r.visit(node)
	r.failed("another state", finish(mine, theirAnswer), fault.Unauthenticated, "another browser")
	r.failed("no state", finish(signin.Attempt{Began: time.Now()}, url.Values{"code": theirAnswer["code"]}), fault.Unauthenticated, "another browser")
	theirAnswer.Set("state", mine.State)
	r.failed("a code for another verifier", finish(mine, theirAnswer), fault.Unauthenticated, "invalid_grant")
	r.failed("a denial", finish(mine, url.Values{"state": {mine.State}, "error": {"access_denied"}}), fault.Unauthenticated, "access_denied")
	late := mine
	late.Began = late.Began.Add(-signin.AttemptLifetime)
	r.failed("too late", finish(late, myAnswer), fault.Unauthenticated, "over 10 minutes")
	r.check(finish(mine, myAnswer))
	r.failed("a second time", finish(mine, myAnswer), fault.Unauthenticated, "invalid_grant")
}

func TestAProviderThatFailsOrChangesItsKey(t *testing.T) {
	r := newRig(t)
	r.config.Scopes = []string{"profile"} // The groups are then sought in UserInfo.
	node := r.node()
	r.mock.SetDown(true)
	_, _, err := node.Begin(t.Context(), callback)
	r.failed("down at the start", err, fault.Unavailable, "identity provider")
	r.mock.SetDown(false)
	_, err = r.signIn(node)
	r.check(err)

	r.mock.Rotate()
	for _, path := range []string{mockoidc.TokenEndpoint, mockoidc.JWKSEndpoint, mockoidc.UserinfoEndpoint} {
		r.mock.SetEndpointDown(path, true)
		_, err = r.signIn(node)
		r.failed(path, err, fault.Unavailable, path)
	}
	r.mock.SetDown(false)
	_, err = r.signIn(node)
	r.check(err)

	r.config.ClientSecret = "a wrong secret, which the provider repeats"
	_, err = r.signIn(r.node())
	r.failed("a wrong secret", err, fault.Unauthenticated, "check the client's id and secret")
}
