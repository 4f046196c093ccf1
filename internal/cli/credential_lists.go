package cli

import (
	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
)

func tokenListCommand() *cobra.Command {
	var user string
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List valid tokens: all for the server admin, otherwise your token and those that derive from it",
		Example: "  refkeeper token list --user ana --json",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, _ []string) error {
			readPage := func(after string, limit int) ([]api.Credential, string, error) {
				page, err := c.ListTokens(cmd.Context(), api.ListTokensParams{User: user, After: after, Limit: limit})
				return page.Tokens, page.Next, err
			}
			return showList(cmd, readPage, []string{"ID", "USER", "EXPIRES", "GRANTS"}, func(token api.Credential) []string {
				return []string{token.ID, token.User, describeExpiry(token.ExpiresAt), describeToken(token.Grants, token.MayIssue)}
			})
		}),
	}
	cmd.Flags().StringVar(&user, "user", "", "list only those of the user with this `NAME`")
	return cmd
}

func keyListCommand() *cobra.Command {
	var user string
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List valid keys: all for the server admin, otherwise those that derive from your token",
		Example: "  refkeeper key list --user ana --json",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, _ []string) error {
			readPage := func(after string, limit int) ([]api.Key, string, error) {
				page, err := c.ListKeys(cmd.Context(), api.ListKeysParams{User: user, After: after, Limit: limit})
				return page.Keys, page.Next, err
			}
			return showList(cmd, readPage, []string{"ID", "USER", "FINGERPRINT", "EXPIRES", "GRANTS", "COMMENT"}, func(key api.Key) []string {
				return []string{key.ID, key.User, key.Fingerprint, describeExpiry(key.ExpiresAt), describeGrants(key.Grants), key.Comment}
			})
		}),
	}
	cmd.Flags().StringVar(&user, "user", "", "list only those of the user with this `NAME`")
	return cmd
}
