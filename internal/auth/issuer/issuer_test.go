package issuer_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/refkeeper/refkeeper/internal/auth/issuer"
	"github.com/refkeeper/refkeeper/internal/auth/issuer/issuertest"
	"github.com/refkeeper/refkeeper/internal/base/fault"
)

const accepted fault.Code = 0

type rig struct {
	t *testing.T
	*issuertest.Provider
	issuer *issuer.Issuer
}

func onSimulatedClock(t *testing.T, test func(r rig)) {
	synctest.Test(t, func(t *testing.T) {
		p := issuertest.InProcess(t)
		i := issuer.New(p.Issuer(), p, slog.New(slog.DiscardHandler))
		defer i.Close()
		test(rig{t, p, i})
	})
}

func (r rig) token() string { return r.Sign(r.Claims("ci")) }

func (r rig) expect(text string, want fault.Code) {
	r.t.Helper()
	token, err := issuer.Parse(text)
	if err == nil {
		err = r.issuer.Verify(r.t.Context(), token)
	}
	if (err == nil) != (want == accepted) || err != nil && fault.CodeOf(err) != want {
		r.t.Fatalf("got %v, want code %d", err, want)
	}
}

func TestANewKeyWorksAtOnceAndAWithdrawnOneStops(t *testing.T) {
	onSimulatedClock(t, func(r rig) {
		first := r.token()
		r.expect(first, accepted)
		r.TakeRequests()
		r.expect(first, accepted)
		if n := r.TakeRequests(); n != 0 {
			r.t.Errorf("a known key caused %d requests", n)
		}

		r.Rotate()
		second := r.token()
		r.expect(second, accepted)
		r.expect(first, fault.Unauthenticated)

		r.Rotate() // No token with the third key arrives, so only time can tell the node.
		time.Sleep(5 * time.Minute)
		r.expect(second, fault.Unauthenticated)
	})
}

func TestAnIssuerThatIsDown(t *testing.T) {
	onSimulatedClock(t, func(r rig) {
		known := r.token()
		r.Keypair.Kid = "next"
		unknown := r.token()
		r.Keypair.Kid = ""

		r.SetDown(true)
		r.expect(known, fault.Unavailable)
		r.SetDown(false)
		r.expect(known, accepted)

		r.SetDown(true)
		for range 20 { // Also once the budget of fetches is spent.
			r.expect(unknown, fault.Unavailable)
		}
		time.Sleep(59 * time.Minute)
		r.expect(known, accepted)
		time.Sleep(2 * time.Minute)
		r.expect(known, fault.Unavailable)

		r.SetDown(false)
		r.expect(known, accepted)
		r.expect(unknown, fault.Unauthenticated)
	})
}

func TestUnknownKeysCauseFewFetches(t *testing.T) {
	onSimulatedClock(t, func(r rig) {
		valid := r.token()
		r.Keypair.Kid = "made-up"
		unknown := r.token()
		r.Keypair.Kid = ""
		for range 600 {
			r.expect(unknown, fault.Unauthenticated)
			time.Sleep(100 * time.Millisecond)
		}
		r.expect(valid, accepted)
		if fetches := r.TakeRequests() / 2; fetches > 4+60/5 {
			r.t.Errorf("a minute of unknown keys caused %d fetches", fetches)
		}
	})
}

type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	h(recorder, r)
	return recorder.Result(), r.Context().Err()
}

func TestWhatAnIssuerMayAnswer(t *testing.T) {
	const site = "https://login.test"
	keypair, err := mockoidc.DefaultKeypair()
	check(t, err)
	jwks, err := keypair.JWKS()
	check(t, err)
	serveKeys := func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Replace(string(jwks), "[", `[{"kty":"of the future"},`, 1))
	}
	for name, c := range map[string]struct {
		issuer, keysAt string
		serveKeys      http.HandlerFunc
		failure        string
	}{
		"a final slash":        {site + "/", site + "/keys", serveKeys, ""},
		"keys at another host": {site, "https://keys.test/keys", serveKeys, ""},
		"another issuer":       {"https://other.test", site + "/keys", serveKeys, "did not match"},
		"keys over plain HTTP": {site, "http://127.0.0.1:1/keys", serveKeys, "does not use https"},
		"a redirect":           {site, site + "/keys", http.RedirectHandler("https://other.test/keys", http.StatusFound).ServeHTTP, "redirects"},
		"a page":               {site, site + "/keys", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }, "not a JWKS"},
		"too much":             {site, site + "/keys", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", 2<<20)) }, "too large"},
		"nothing":              {site, site + "/keys", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "deadline"},
	} {
		synctest.Test(t, func(t *testing.T) {
			i := issuer.New(site, handlerTransport(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/keys" {
					c.serveKeys(w, r)
					return
				}
				fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":%q}`, c.issuer, c.keysAt)
			}), slog.New(slog.DiscardHandler))
			defer i.Close()
			text, err := keypair.SignJWT(issuertest.Claims{"iss": site + "/", "exp": time.Now().Add(time.Hour).Unix()})
			check(t, err)
			token, err := issuer.Parse(text)
			check(t, err)
			err = i.Verify(t.Context(), token)
			if (err == nil) != (c.failure == "") || err != nil && (!fault.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), c.failure)) {
				t.Errorf("%s: got %v, want %q", name, err, c.failure)
			}
		})
	}
}

func TestParseURL(t *testing.T) {
	for typed, want := range map[string]string{
		"\thttps://login.test/realms/a/\r\n":                  "https://login.test/realms/a",
		"https://login.test/.well-known/openid-configuration": "https://login.test",
		"http://127.0.0.1:5556/dex":                           "http://127.0.0.1:5556/dex",
		"http://login.test":                                   "",
		"login.test":                                          "",
		"https://ana:secret@login.test":                       "",
		"https://login.test?tenant=1":                         "",
	} {
		if got, err := issuer.ParseURL(typed); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q and %v, want %q", typed, got, err, want)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
