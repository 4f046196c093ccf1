// Package issuertest is an OpenID Connect provider for tests. It is mockoidc, which a test can also take down, give
// a new key, and make send a wrong ID token.
package issuertest

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
)

// Audience is that of the tokens from Claims.
const Audience = "https://git.test"

// Claims are those of a JWT.
type Claims = jwt.MapClaims

// Provider is safe for concurrent use. It signs in the users that are queued, and then a default one.
type Provider struct {
	*mockoidc.MockOIDC
	t testing.TB

	mu       sync.Mutex
	down     map[string]bool
	asks     bool
	requests int
	forge    func(Claims) string
}

// InProcess returns a provider that is reached only by using it as an http.RoundTripper. So it works with a simulated clock.
func InProcess(t testing.TB) *Provider {
	mock, err := mockoidc.NewServer(nil)
	p := &Provider{MockOIDC: mock, t: t}
	p.check(err)
	mock.Server = &http.Server{Addr: "127.0.0.1:1"}
	return p
}

// Start returns a provider that listens on loopback until the test ends.
func Start(t testing.TB) *Provider {
	p := InProcess(t)
	server := httptest.NewUnstartedServer(p)
	p.Server.Addr = server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return p
}

func (p *Provider) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// RoundTrip serves a request without a network. A request for another host fails the test.
func (p *Provider) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host != p.Server.Addr {
		p.t.Errorf("a request went to %s", r.URL)
	}
	recorder := httptest.NewRecorder()
	p.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests++
	serve := map[string]http.HandlerFunc{
		mockoidc.DiscoveryEndpoint: p.Discovery, mockoidc.JWKSEndpoint: p.JWKS,
		mockoidc.AuthorizationEndpoint: p.Authorize, mockoidc.TokenEndpoint: p.serveToken, mockoidc.UserinfoEndpoint: p.Userinfo,
	}[r.URL.Path]
	switch {
	case p.down[""], p.down[r.URL.Path]:
		http.Error(w, "down", http.StatusBadGateway)
	case p.asks && r.URL.Path == mockoidc.AuthorizationEndpoint && r.Method == http.MethodGet:
		fmt.Fprint(w, `<!DOCTYPE html><form method="post"><button>Continue</button></form>`)
	case serve == nil:
		http.NotFound(w, r)
	default:
		serve(w, r)
	}
}

func (p *Provider) serveToken(w http.ResponseWriter, r *http.Request) {
	recorder := httptest.NewRecorder()
	p.Token(recorder, r)
	var body map[string]any
	_ = json.Unmarshal(recorder.Body.Bytes(), &body) // The mock always sends JSON.
	if text, ok := body["id_token"].(string); ok && p.forge != nil {
		claims := Claims{}
		_, _, _ = jwt.NewParser().ParseUnverified(text, claims) // The mock has just made it.
		body["id_token"] = p.forge(claims)
	}
	maps.Copy(w.Header(), recorder.Header())
	w.WriteHeader(recorder.Code)
	_ = json.NewEncoder(w).Encode(body) // This fails only if the client has gone.
}

// AskFirst makes the provider show a form before each sign-in, as a real one does.
func (p *Provider) AskFirst() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asks = true
}

// SetDown makes the provider fail every request, or work again.
func (p *Provider) SetDown(down bool) { p.SetEndpointDown("", down) }

// SetEndpointDown is SetDown for one path.
func (p *Provider) SetEndpointDown(path string, down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = map[string]bool{path: down}
}

// TakeRequests returns the number of requests since it was last called.
func (p *Provider) TakeRequests() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := p.requests
	p.requests = 0
	return n
}

// Rotate replaces the provider's key. The old one is no longer published.
func (p *Provider) Rotate() {
	keypair, err := mockoidc.RandomKeypair(2048)
	p.check(err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.Keypair = keypair
}

// ForgeIDTokens has forge make each ID token, given the claims of the right one. nil undoes that.
func (p *Provider) ForgeIDTokens(forge func(Claims) string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forge = forge
}

// Claims returns those of a token for a subject and for Audience, which expires in a day.
func (p *Provider) Claims(subject string) Claims {
	return Claims{"iss": p.Issuer(), "sub": subject, "aud": Audience, "exp": time.Now().Add(24 * time.Hour).Unix()}
}

// Sign returns a JWT that is signed with the provider's key.
func (p *Provider) Sign(claims Claims) string {
	token, err := p.Keypair.SignJWT(claims)
	p.check(err)
	return token
}

// With returns a copy of claims in which one is replaced, or is removed if value is nil.
func With(claims Claims, name string, value any) Claims {
	changed := maps.Clone(claims)
	changed[name] = value
	if value == nil {
		delete(changed, name)
	}
	return changed
}

// A Forgery turns the claims of a valid token into a token that must be refused.
type Forgery struct {
	Name string
	Make func(Claims) string
	// Reason is a part of the refusal.
	Reason string
}

// Forgeries returns the tokens that neither a sign-in nor a trust may accept.
func (p *Provider) Forgeries() []Forgery {
	changing := func(name string, value any) func(Claims) string {
		return func(c Claims) string { return p.Sign(With(c, name, value)) }
	}
	keyID, err := p.Keypair.KeyID()
	p.check(err)
	signing := func(method jwt.SigningMethod, key any) func(Claims) string {
		return func(c Claims) string {
			token := jwt.NewWithClaims(method, c)
			token.Header["kid"] = keyID
			text, err := token.SignedString(key)
			p.check(err)
			return text
		}
	}
	public, err := x509.MarshalPKIXPublicKey(p.Keypair.PublicKey)
	p.check(err)
	withOtherSignature := func(c Claims) string {
		token := p.Sign(c)
		other := p.Sign(With(c, "sub", "other"))
		return token[:strings.LastIndex(token, ".")] + other[strings.LastIndex(other, "."):]
	}
	now := time.Now()
	return []Forgery{
		{"another issuer", changing("iss", p.Issuer()+"/other"), "issuer"},
		{"no issuer", changing("iss", nil), "issuer"},
		{"another audience", changing("aud", []string{"other", "yet-another"}), "audience"},
		{"no audience", changing("aud", nil), "audience"},
		{"expired", changing("exp", now.Add(-time.Second).Unix()), "expired at"},
		{"no expiry", changing("exp", nil), "no exp claim"},
		{"an expiry in milliseconds", changing("exp", now.UnixMilli()), "in seconds"},
		{"an expiry in a string", changing("exp", "tomorrow"), "malformed"},
		{"not yet valid", changing("nbf", now.Add(time.Hour).Unix()), "not valid until"},
		{"no algorithm", signing(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType), `algorithm is "none"`},
		{"an HMAC with the public key", signing(jwt.SigningMethodHS256, public), `algorithm is "HS256"`},
		{"another algorithm than the key's", signing(jwt.SigningMethodPS256, p.Keypair.PrivateKey), "signature"},
		{"the signature of other claims", withOtherSignature, "signature"},
	}
}
