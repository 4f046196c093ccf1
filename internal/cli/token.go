package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
)

func tokenCommand() *cobra.Command {
	cmd := group("token", "Manage tokens", tokenCreateCommand(), tokenListCommand(), tokenRotateCommand(), tokenRevokeCommand())
	addJSONFlag(cmd)
	return cmd
}

func tokenCreateCommand() *cobra.Command {
	var grants grantFlags
	var mayIssue []string
	cmd := &cobra.Command{
		Use:   "create [--repo GLOB --access read|write|admin]",
		Short: "Create a token, and print it",
		Long:  "Create a token, and print it.\nWithout --repo, the token may do whatever its user may do at the time.",
		Args:  argCount(0, 0),
		Example: "  refkeeper token create --user ana\n" +
			"  refkeeper token create --user ci --repo 'team/*' --access read\n" +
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
			return showNewToken(cmd, created)
		}),
	}
	grants.add(cmd)
	cmd.Flags().StringArrayVar(&mayIssue, "may-issue", nil, "let the token create tokens and keys for the users who match a `GLOB`, such as 'agent-*'; may be repeated")
	return cmd
}

// showNewToken prints only the token on standard output.
func showNewToken(cmd *cobra.Command, created api.NewToken) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "Token %s is shown only now. It grants %s, and expires: %s.\n", created.ID, describeToken(created.Grants, created.MayIssue), describeExpiry(created.ExpiresAt))
	return show(cmd, created, func(t *table) { t.row(created.Token) })
}

// tokenID accepts a token or its id. A token itself must not go into a URL.
func tokenID(typed string) (string, error) {
	id, ok := access.IDOfToken(typed)
	if !ok {
		return "", errors.New("give a token, or an id from \"refkeeper token list\"")
	}
	return string(id), nil
}

func tokenRotateCommand() *cobra.Command {
	var request api.Rotation
	cmd := &cobra.Command{
		Use:   "rotate [ID|TOKEN]",
		Short: "Create and print the successor of a token, by default of your own",
		Long: "Create and print the successor of a token, by default of your own.\n" +
			"The successor may do the same. The old token works until you revoke it, which does not end the successor.\n" +
			"If a token rotates itself, the successor expires no later than it does.",
		Example: "  refkeeper token rotate k3vq7x2mfa5d --expires 90d",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			id, err := tokenToRotate(cmd, c, args)
			if err != nil {
				return err
			}
			created, err := c.RotateToken(cmd.Context(), id, request)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "The old token still works. Once nothing uses it, run \"refkeeper token revoke %s\".\n", id)
			return showNewToken(cmd, created)
		}),
	}
	cmd.Flags().StringVar(&request.Expires, "expires", "", "expire after this `DURATION`, such as 14d (default the old token's lifetime)")
	return cmd
}

func tokenToRotate(cmd *cobra.Command, c *api.Client, args []string) (id string, _ error) {
	if len(args) == 1 {
		return tokenID(args[0])
	}
	caller, err := c.GetCaller(cmd.Context())
	if err != nil {
		return "", err
	}
	if _, isToken := access.IDOfToken(caller.Credential); !isToken {
		return "", errors.New("your own credential cannot be rotated: give a token, or an id from \"refkeeper token list\"")
	}
	return caller.Credential, nil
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
			id, err := tokenID(args[0])
			if err != nil {
				return err
			}
			revoked, err := c.RevokeToken(cmd.Context(), id)
			return showResult(cmd, revoked, err, func(t *table) {
				t.linef("Revoked %s of %s, and the credentials that it made", revoked.ID, cmp.Or(revoked.User, "an unknown user"))
				outlastingRows(t, revoked)
			})
		}),
	}
}

// outlastingRows lists what a token's revocation does not end.
func outlastingRows(t *table, revoked api.RevokedToken) {
	if len(revoked.Successors) > 0 {
		t.linef("It was rotated, and its successors still work: %s. If it was stolen, revoke those too.", strings.Join(revoked.Successors, ", "))
	}
	if revoked.SuccessorsError != "" {
		t.linef("It may have successors that still work: %s", revoked.SuccessorsError)
	}
	remainingWebhookRows(t, revoked.Webhooks, revoked.WebhooksError)
}
