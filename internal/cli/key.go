package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/sshkey"
)

// maxKeyFile limits how much of a key file is read. It is far more than any key needs.
const maxKeyFile = 1 << 20

func keyCommand() *cobra.Command {
	cmd := group("key", "Manage SSH keys", keyAddCommand(), keyListCommand(), keyRemoveCommand())
	addJSONFlag(cmd)
	return cmd
}

func keyAddCommand() *cobra.Command {
	var grants grantFlags
	cmd := &cobra.Command{
		Use:     "add FILE [--repo GLOB --access read|write|admin]",
		Short:   `Add an SSH public key from a file, or from standard input with "-"`,
		Long:    "Add an SSH public key from a file, or from standard input with \"-\".\nWithout --repo, the key may do whatever its user may do at the time.",
		Args:    argCount(1, 1),
		Example: "  refkeeper key add ~/.ssh/id_ed25519.pub --user ana\n  refkeeper key add deploy.pub --user deploy --repo 'team/*' --access write",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			// The key is parsed locally, so that a private key given by mistake never leaves this machine.
			public, err := readKey(args[0], cmd.InOrStdin(), sshkey.ParsePublic)
			if err != nil {
				return err
			}
			request, err := grants.request()
			if err != nil {
				return err
			}
			added, err := c.AddKey(cmd.Context(), api.NewKey{User: request.User, Grants: request.Grants, Expires: request.Expires, PublicKey: public.String()})
			return showResult(cmd, added, err, func(t *table) {
				t.linef("Added %s as %s, for %s. It grants %s, and expires: %s.", added.Fingerprint, added.ID, added.User, describeGrants(added.Grants), describeExpiry(added.ExpiresAt))
			})
		}),
	}
	grants.add(cmd)
	return cmd
}

func keyRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove ID|FINGERPRINT|FILE",
		Short:   "Remove an SSH key, and revoke the LFS tokens issued to it",
		Example: "  refkeeper key remove k3vq7x2mfa5d\n  refkeeper key remove ~/.ssh/id_ed25519.pub",
		RunE: onServer(func(cmd *cobra.Command, c *api.Client, args []string) error {
			id := strings.TrimSpace(args[0])
			if _, err := os.Stat(id); err == nil || id == "-" {
				public, err := readKey(id, cmd.InOrStdin(), sshkey.ParsePublic)
				if err != nil {
					return err
				}
				id = public.Fingerprint()
			}
			removed, err := c.RemoveKey(cmd.Context(), id)
			return showResult(cmd, removed, err, func(t *table) {
				t.linef("Removed %s of %s", removed.Fingerprint, removed.User)
				remainingWebhookRows(t, removed.Webhooks, removed.WebhooksError)
			})
		}),
	}
}

// readKey parses the key in a file, or in standard input if path is "-".
func readKey[Key any](path string, stdin io.Reader, parse func([]byte) (Key, error)) (key Key, err error) {
	if strings.Contains(path, "PRIVATE KEY") {
		return key, errors.New("that is the text of a private key: give a file's name instead")
	}
	text, err := readInput(path, stdin, maxKeyFile)
	if err != nil {
		return key, err
	}
	if key, err = parse(text); err != nil {
		if path == "-" {
			path = "standard input"
		}
		return key, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}
