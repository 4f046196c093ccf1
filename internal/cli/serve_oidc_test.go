package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestOIDCFlags(t *testing.T) {
	const both = "--oidc-issuer https://login.test/ --oidc-client-id id"
	for _, c := range []struct{ args, secret, want string }{
		{"", "unused", "{Issuer: ClientID: ClientSecret: "},
		{both + " --oidc-scopes email,groups", " s\r\n", "{Issuer:https://login.test ClientID:id ClientSecret:s Scopes:[email groups] NameClaim: GroupsClaim:groups TeamPrefix:} <nil>"},
		{both + " --oidc-team-prefix oidc:", "s", "TeamPrefix:oidc:} <nil>"},
		{both + " --oidc-team-prefix team:", "s", "--oidc-team-prefix must"},
		{both, "", "needs the client's secret in the variable REFKEEPER_OIDC_CLIENT_SECRET"},
		{"--oidc-client-id id", "s", "go together"},
		{"--oidc-issuer http://login.test --oidc-client-id id", "s", "must use https"},
	} {
		t.Setenv(oidcSecretVariable, c.secret)
		var f oidcFlags
		flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
		f.add(flags)
		if err := flags.Parse(strings.Fields(c.args)); err != nil {
			t.Fatal(err)
		}
		config, err := f.parse()
		if got := fmt.Sprintf("%+v %v", config, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.args, got, c.want)
		}
	}
}

func TestTheLogHidesEverySecret(t *testing.T) {
	var out strings.Builder
	log, err := (&logOptions{format: "json", level: "info"}).newLogger(&out, "first secret", "", "second secret")
	if err != nil {
		t.Fatal(err)
	}
	log.Info("a second secret", "text", "first secret and second secret", "error", errors.New("the second secret"))
	if strings.Contains(out.String(), "secret") || strings.Count(out.String(), "REDACTED") != 4 {
		t.Error(out.String())
	}
}
