package access

import (
	"math/rand/v2"
	"testing"
)

func TestJWTsAreRecognizedAndRedacted(t *testing.T) {
	const jwt = "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJjaSIsImV4cCI6MX0.c2ln-_bmF0dXJl"
	for text, want := range map[string]string{
		"GET /api/v1/tokens/" + jwt + "/x": "GET /api/v1/tokens/eyJ.REDACTED/x",
		`not "` + jwt[:40] + `"`:           `not "eyJ.REDACTED"`,
		"keyboard_shortcuts.eyes.go":       "keyboard_shortcuts.eyes.go",
	} {
		if got := redactJWTs(text); got != want || LooksLikeJWT(text) {
			t.Errorf("%q: got %q, want %q and no JWT", text, got, want)
		}
	}
	if !LooksLikeJWT(" " + jwt + "\r\n") {
		t.Error("a JWT with white space around it was not recognized")
	}
}

func TestIntersectNeverWidens(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	grant := func() Grant {
		g := Grant{Repo: pick("*", "a/*", "*/x", "a/x", "b/x"), Level: Level(pick("read", "write", "admin"))}
		if g.Level == Write {
			g.Ref = pick("", "refs/heads/*", "refs/heads/main", "refs/tags/*")
		}
		return g
	}
	for range 2000 {
		a, b := grant(), grant()
		both := Intersect([]Grant{a}, []Grant{b})
		for _, g := range both {
			if !a.covers(g) || !b.covers(g) {
				t.Fatalf("%q and %q gave %q", a, b, g)
			}
		}
		if a.covers(b) && (len(both) != 1 || both[0] != b) {
			t.Fatalf("%q covers %q, but they gave %q", a, b, both)
		}
	}
}
