package cli

import (
	"testing"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/internal/cli/login"
)

func TestWhichServerAndTokenACommandUses(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	logins := login.List{{Server: "https://a.invalid/code", Token: "first"}, {Server: "https://b.invalid", Token: "last"}}
	if err := login.Update(func(login.List) login.List { return logins }); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ url, token, adminToken, wantURL, wantToken string }{
		{wantURL: "https://b.invalid", wantToken: "last"},
		{token: "given", wantURL: localServer, wantToken: "given"},
		{adminToken: "given", wantURL: localServer, wantToken: "given"},
		{url: "b.invalid", token: "given", wantURL: "https://b.invalid", wantToken: "given"},
		{url: "https://x:given@b.invalid", wantURL: "https://b.invalid", wantToken: "given"},
		{url: "https://A.invalid:443/code/", wantURL: "https://a.invalid/code", wantToken: "first"},
		{url: "https://a.invalid", wantURL: "https://a.invalid"},
		{url: "http://b.invalid", wantURL: "http://b.invalid"},
		{url: "https://b.invalid:8443", wantURL: "https://b.invalid:8443"},
		{url: "https://b.invalid/other", wantURL: "https://b.invalid/other"},
	} {
		t.Setenv(urlVariable, test.url)
		t.Setenv(tokenVariable, test.token)
		t.Setenv(adminTokenVariable, test.adminToken)
		c, err := connect(new(cobra.Command), "") // It sends no request.
		if err != nil {
			t.Fatal(err)
		}
		if c.URL() != test.wantURL || c.Token() != test.wantToken {
			t.Errorf("%+v: got %s and the token %q", test, c.URL(), c.Token())
		}
	}
}
