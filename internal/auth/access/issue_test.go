package access

import (
	"encoding/json"
	"testing"
)

func TestANameIsOnlyAsTrustedAsThePatternThatTheAdminGave(t *testing.T) {
	made := func(maker Caller, user string, mayIssue ...string) Caller {
		t.Helper()
		credential, err := maker.derive(Request{User: user, MayIssue: mayIssue, Grants: []Grant{{Repo: "*/*", Level: Write}}})
		if err != nil {
			t.Fatal(err)
		}
		// An SSH key has the more involved stored form.
		stored, err := json.Marshal(Key{Credential: *credential, Public: []byte("key")})
		if err != nil {
			t.Fatal(err)
		}
		var key Key
		if err := json.Unmarshal(stored, &key); err != nil {
			t.Fatal(err)
		}
		return key.caller()
	}
	platform := made(Caller{Admin: true}, "platform", "agent-*", "*", "ci")
	for name, test := range map[string]struct {
		caller    Caller
		pattern   string
		byPattern bool
	}{
		"the issuer":                      {platform, "platform", false},
		"the issuer's own user":           {made(platform, ""), "platform", false},
		"a literal":                       {made(platform, "ci"), "ci", false},
		"a literal that was passed on":    {made(made(platform, "", "ci"), "ci"), "ci", false},
		"the narrower of two wildcards":   {made(platform, "agent-1"), "agent-*", true},
		"a descendant":                    {made(made(platform, "ana"), ""), "*", true},
		"a wildcard narrowed to a name":   {made(made(platform, "", "ana"), "ana"), "*", true},
		"a wildcard narrowed to another":  {made(made(platform, "", "dev*"), "dev1"), "*", true},
		"a literal from a made-up issuer": {made(made(platform, "agent-1", "ci"), "ci"), "ci", true},
	} {
		if test.caller.UserPattern() != test.pattern || test.caller.NamedByPattern() != test.byPattern {
			t.Errorf("%s: got %q and %v", name, test.caller.UserPattern(), test.caller.NamedByPattern())
		}
	}
	if agent := made(platform, "ana"); sessionsKey(agent) == sessionsKey(made(Caller{Admin: true}, "ana")) || sessionsKey(agent) != sessionsKey(made(platform, "bo")) {
		t.Error("an issuer's users must share one record of sessions, which is no real user's")
	}
}
