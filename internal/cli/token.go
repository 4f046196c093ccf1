package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
)

func tokenCommand() *cobra.Command {
	cmd := group("token", "Manage tokens on the server at REFKEEPER_URL, using REFKEEPER_TOKEN", tokenCreateCommand(), tokenListCommand(), tokenRevokeCommand())
	addJSONFlag(cmd)
	return cmd
}

func tokenCreateCommand() *cobra.Command {
	var grants grantFlags
	var mayIssue []string
	cmd := &cobra.Command{
		Use:   "create --repo GLOB --access read|write|admin",
		Short: "Create a token, and print it",
		Example: "  refkeeper token create --user ci --repo 'team/*' --access read\n" +
			"  refkeeper token create --repo team/app --access write --ref 'refs/heads/agent/*' --expires 1h\n" +
			"  refkeeper token create --user platform --repo 'team/*' --access write --may-issue 'agent-*'",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, _ []string) error {
			request, err := grants.request()
			if err != nil {
				return err
			}
			request.MayIssue = mayIssue
			created, err := c.CreateToken(cmd.Context(), request)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Token %s is shown only now. It grants %s, and expires: %s.\n", created.ID, describeToken(created.Grants, created.MayIssue), describeExpiry(created.ExpiresAt))
			return show(cmd, created, func(t *table) { t.row(created.Token) })
		}),
	}
	grants.add(cmd)
	cmd.Flags().StringArrayVar(&mayIssue, "may-issue", nil, "let the token create tokens and keys for the users who match a `GLOB`, such as 'agent-*'; may be repeated")
	return cmd
}

// describeToken is describeGrants, followed by the users for whom a token may issue credentials.
func describeToken(grants []api.Grant, mayIssue []string) string {
	described := describeGrants(grants)
	for _, pattern := range mayIssue {
		described += ", may-issue " + pattern
	}
	return described
}

func tokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID|TOKEN",
		Short:   "Revoke a token and every credential created with it, and list the webhooks that they added",
		Example: "  refkeeper token revoke k3vq7x2mfa5d",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			id, ok := access.IDOfToken(args[0]) // A token itself must not go into a URL.
			if !ok {
				return errors.New("give a token, or an id from \"refkeeper token list\"")
			}
			revoked, err := c.RevokeToken(cmd.Context(), string(id))
			return showResult(cmd, revoked, err, func(t *table) {
				t.linef("Revoked %s of %s, and the credentials that it made", revoked.ID, cmp.Or(revoked.User, "an unknown user"))
				remainingWebhookRows(t, revoked.Webhooks, revoked.WebhooksError)
			})
		}),
	}
}
