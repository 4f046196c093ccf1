package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/issuer"
)

func trustCommand() *cobra.Command {
	cmd := group("trust", "Let the JWTs of a CI service or a platform work as passwords", trustAddCommand(), trustListCommand(), trustRemoveCommand())
	addJSONFlag(cmd)
	return cmd
}

type trustFlags struct {
	issuer, jwks, audience, user string
	claims                       []string
	access                       accessFlags
}

func trustAddCommand() *cobra.Command {
	var f trustFlags
	cmd := &cobra.Command{
		Use:   "add --issuer URL|--jwks FILE --audience AUDIENCE --claim NAME=GLOB --user NAME --repo GLOB --access read|write|admin",
		Short: "Accept the JWTs that have a signer, an audience and matching claims",
		Example: "  refkeeper trust add --issuer https://token.actions.githubusercontent.com --audience https://git.example.com" +
			" --claim 'sub=repo:team/app:*' --user ci --repo team/app --access write\n" +
			"  refkeeper trust add --jwks public.json --audience refkeeper --claim 'sub=agent-*' --user platform --repo 'team/*' --access write",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, _ []string) error {
			request, err := f.request(cmd.InOrStdin())
			if err != nil {
				return err
			}
			added, err := c.AddTrust(cmd.Context(), request)
			return showResult(cmd, added, err, func(t *table) {
				t.linef("Added trust %s. A JWT from %s for the audience %s, with %s, acts as %s. It grants %s.",
					added.ID, describeSigner(added), added.Audience, describeClaims(added.Claims), added.User, describeGrants(added.Grants))
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.issuer, "issuer", "", "the iss claim: the `URL` of an OpenID Connect issuer, whose keys the server fetches unless --jwks is given")
	flags.StringVar(&f.jwks, "jwks", "", "a `FILE` with the signer's public keys, as a JWKS or in PEM, or \"-\" for standard input")
	flags.StringVar(&f.audience, "audience", "", "the `AUDIENCE` that the aud claim must have, such as this server's URL")
	flags.StringArrayVar(&f.claims, "claim", nil, "require a claim to match, as `NAME=GLOB`; may be repeated, and all must match")
	flags.StringVar(&f.user, "user", "", "the user `NAME` that a JWT acts as")
	f.access.add(cmd)
	return cmd
}

func (f *trustFlags) request(stdin io.Reader) (api.NewTrust, error) {
	request := api.NewTrust{Issuer: f.issuer, Audience: f.audience, User: f.user, Claims: map[string]string{}}
	switch {
	case f.issuer == "" && f.jwks == "":
		return request, errors.New("give --issuer URL, or --jwks FILE with the signer's public keys")
	case f.audience == "" || f.user == "":
		return request, errors.New("give --audience, which a JWT must be for, and --user, whom it then acts as")
	}
	var err error
	if request.Grants, err = f.access.grants(); err != nil {
		return request, err
	}
	for _, claim := range f.claims {
		name, pattern, ok := strings.Cut(claim, "=")
		if !ok {
			return request, fmt.Errorf("--claim must be like 'sub=repo:team/app:*', not %q", claim)
		}
		if _, repeated := request.Claims[name]; repeated {
			return request, fmt.Errorf("--claim names %q twice: to accept either pattern, add a trust for each", name)
		}
		request.Claims[name] = pattern
	}
	if f.jwks != "" {
		request.Jwks, err = readPublicKeys(f.jwks, stdin)
	}
	return request, err
}

// readPublicKeys parses the keys locally, so that a private key given by mistake never leaves this machine.
func readPublicKeys(path string, stdin io.Reader) (jwks string, err error) {
	if strings.HasPrefix(strings.TrimSpace(path), "{") || strings.Contains(path, "://") {
		return "", errors.New("--jwks takes the name of a file: save the keys in one, or use --issuer to have the server fetch them")
	}
	keys, err := readKey(path, stdin, issuer.ParseKeys)
	if err != nil {
		return "", err
	}
	data, err := json.Marshal(keys)
	return string(data), err
}

func describeSigner(t api.Trust) string {
	keys := "key " + strings.Join(t.KeyIds, " or ")
	switch {
	case t.Issuer == "":
		return keys
	case len(t.KeyIds) == 0:
		return t.Issuer
	}
	return t.Issuer + " with " + keys
}

func describeClaims(claims map[string]string) string {
	var described []string
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		described = append(described, name+"="+claims[name])
	}
	return strings.Join(described, " and ")
}

var trustColumns = []string{"ID", "USER", "SIGNER", "AUDIENCE", "CLAIMS", "GRANTS"}

func trustCells(t api.Trust) []string {
	return []string{t.ID, t.User, describeSigner(t), t.Audience, describeClaims(t.Claims), describeGrants(t.Grants)}
}

func trustListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the trusts",
		Example: "  refkeeper trust list --json",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, _ []string) error {
			return showList(cmd, func(after string, limit int) ([]api.Trust, string, error) {
				page, err := c.ListTrusts(cmd.Context(), api.ListTrustsParams{After: after, Limit: limit})
				return page.Trusts, page.Next, err
			}, trustColumns, trustCells)
		}),
	}
}

func trustRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove ID",
		Short:   "Remove a trust, and list the webhooks that its JWTs added",
		Example: "  refkeeper trust remove k3vq7x2mfa5d",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			id := strings.TrimSpace(args[0])
			if access.LooksLikeJWT(id) || access.LooksLikeToken(id) { // Neither must go into a URL.
				return errors.New(`give an id from "refkeeper trust list", and not a token`)
			}
			removed, err := c.RemoveTrust(cmd.Context(), id)
			return showResult(cmd, removed, err, func(t *table) {
				t.linef("Removed trust %s, by which JWTs acted as %s", removed.Trust.ID, removed.Trust.User)
				remainingWebhookRows(t, removed.Webhooks, removed.WebhooksError)
			})
		}),
	}
}
