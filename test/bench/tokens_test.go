package bench

import (
	"net/http"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/bench/load"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// Two servers differ only in that one has made, and seen the use of, many tokens.
func BenchmarkManyTokens(b *testing.B) {
	const name, tokens, clients = "bench/app", 10_000, 8
	mint := func(s *harness.Server) harness.Client {
		response := s.API(http.MethodPost, "/tokens", `{"user": "agent", "grants": [{"repo": "bench/*", "access": "write"}], "expires": "15m"}`)
		if response.Status != http.StatusCreated {
			b.Fatal(response)
		}
		return s.WithToken(harness.Decode[api.NewToken](b, response.Body).Token)
	}
	many, few := harness.Start(b, harness.Options{}), harness.Start(b, harness.Options{})
	many.Remote(name, object.SHA1).Create()
	few.Remote(name, object.SHA1).Create()
	took := seconds(func() {
		for range tokens {
			if response := mint(many).Get("/api/v1/repos/" + name); response.Status != http.StatusOK {
				b.Fatal(response)
			}
		}
	})
	report(b, "making and using %d tokens took %.1f s", tokens, took)

	rate := func(s *harness.Server) func() float64 {
		fleet := pushers(clients, load.Remote{Client: load.NewClient(), URL: mint(s).Remote(name, object.SHA1).GitURL()})
		return func() float64 { return run(b, *roundTime, load.Pushes(fleet...)...).Rate() }
	}
	rates := alternatingMedians(rate(many), rate(few))
	report(b, "then %d clients make %.0f pushes a second, %.2f times the %.0f of a server with one token", clients, rates[0], rates[0]/rates[1], rates[1])
}
