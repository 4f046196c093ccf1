package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/issuer"
	"github.com/refkeeper/refkeeper/internal/auth/signin"
)

// oidcSecretVariable has no flag, since any user of a machine can read a command line. Like all variables that begin
// with REFKEEPER_, it is kept from the pre-receive hook.
const oidcSecretVariable = "REFKEEPER_OIDC_CLIENT_SECRET"

func oidcSecret() string { return strings.TrimSpace(os.Getenv(oidcSecretVariable)) }

// oidcFlags are the flags of "serve" for sign-in.
type oidcFlags struct{ typed signin.Config }

func (f *oidcFlags) add(flags *pflag.FlagSet) {
	c := &f.typed
	flags.StringVar(&c.Issuer, "oidc-issuer", "", "let people sign in with the OpenID Connect provider at this `URL`")
	flags.StringVar(&c.ClientID, "oidc-client-id", "", "this server's client `ID` at the provider; the secret is "+oidcSecretVariable)
	flags.StringSliceVar(&c.Scopes, "oidc-scopes", nil, "request these `SCOPES` besides openid (default profile, email, and groups if the provider offers it)")
	flags.StringVar(&c.NameClaim, "oidc-name-claim", "", "name a new user by this `CLAIM` (default preferred_username, or else email, or else sub)")
	flags.StringVar(&c.GroupsClaim, "oidc-groups-claim", "groups", "the `CLAIM` with a person's groups, which become teams; empty for none")
	flags.StringVar(&c.TeamPrefix, "oidc-team-prefix", "", "put this `TEXT`, such as oidc:, before a group's name to name its team; set it if people can create groups at the provider")
}

// parse checks the flags without contacting the provider, so that a server starts while its provider is down.
func (f *oidcFlags) parse() (signin.Config, error) {
	c := signin.Config{
		ClientID: strings.TrimSpace(f.typed.ClientID), ClientSecret: oidcSecret(), Scopes: strings.Fields(strings.Join(f.typed.Scopes, " ")),
		NameClaim: strings.TrimSpace(f.typed.NameClaim), GroupsClaim: strings.TrimSpace(f.typed.GroupsClaim), TeamPrefix: strings.TrimSpace(f.typed.TeamPrefix),
	}
	switch {
	case f.typed.Issuer == "" && c.ClientID == "":
		return signin.Config{}, nil
	case f.typed.Issuer == "" || c.ClientID == "":
		return c, errors.New("--oidc-issuer and --oidc-client-id go together")
	case c.ClientSecret == "":
		return c, errors.New("--oidc-issuer needs the client's secret in the variable " + oidcSecretVariable)
	}
	if team, err := access.ParseHolder("team:" + c.TeamPrefix + "group"); err != nil || strings.HasPrefix(strings.ToLower(team.Name), "team:") {
		return c, errors.New(`--oidc-team-prefix must be the start of a team's name, without "team:", "," or "*"`)
	}
	var err error
	if c.Issuer, err = issuer.ParseURL(f.typed.Issuer); err != nil {
		return c, fmt.Errorf("--oidc-issuer: %w", err)
	}
	return c, nil
}
