package trust

import (
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
)

func TestInvalidTrustsAreRefused(t *testing.T) {
	const github = "https://token.actions.githubusercontent.com"
	claims := func(issuer string, pairs ...string) func(*Request) {
		return func(r *Request) {
			r.Issuer = issuer
			r.Claims = map[string]string{}
			for _, pair := range pairs {
				name, pattern, _ := strings.Cut(pair, "=")
				r.Claims[name] = pattern
			}
		}
	}
	for i, c := range []struct {
		change func(*Request)
		want   string
	}{
		{claims(github, "sub=repo:team/*"), ""},
		{claims(github, "sub=*", "repository_owner_id=17"), ""},
		{claims("https://own.test", "sub=*"), ""},
		{claims("https://own.test"), "needs a claim"},
		{claims(github, "sub=*"), "everyone who uses"},
		{claims(github+"/", "sub=repo:*", "repository=*/*", "iss="+github), "everyone who uses"},
		{claims(github, "sub=repo:*/*:*"), "everyone who uses"},
		{claims(github, "sub="), "printable characters"},
		{claims(github, "sub=a", " sub=b"), "one pattern"},
		{claims("", "sub=a"), "needs an issuer"},
		{claims("http://own.test", "sub=a"), "https"},
		{func(r *Request) { r.JWKS = `{"kty":"oct","k":"c2VjcmV0"}` }, "symmetric"},
		{func(r *Request) { r.Audience = " " }, "audience"},
		{func(r *Request) { r.User = "Admin" }, "no JWT may act"},
		{func(r *Request) { r.User = "ci-*" }, "one user"},
		{func(r *Request) { r.Grants = nil }, "grants"},
	} {
		r := Request{Issuer: "https://own.test", Audience: "a", Claims: map[string]string{"sub": "a"}, User: "ci", Grants: []access.Grant{{Repo: "*", Level: access.Read}}}
		c.change(&r)
		_, err := newTrust(r)
		if (err == nil) != (c.want == "") || err != nil && (!fault.Is(err, fault.BadRequest) || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
}
