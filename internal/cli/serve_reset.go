package cli

import (
	"context"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/sshkey"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/node"
	serverapi "github.com/refkeeper/refkeeper/internal/server/api"
)

// AdminTokenReset lists the tokens, keys, trusts and webhooks that were created with the old admin token. On a
// terminal, it returns a function that asks whether to revoke them.
func (o *serveOptions) AdminTokenReset(ctx context.Context, existing *node.ExistingAccess) (ask func(context.Context)) {
	empty := len(existing.Tokens)+len(existing.Keys)+len(existing.Trusts)+len(existing.Webhooks) == 0
	if !empty {
		o.printAccess(existing)
	}
	if existing.ListErr != nil {
		fmt.Fprintf(o.stdout, "Some tokens, keys or webhooks could not be listed: %v\n\n", existing.ListErr)
	}
	switch {
	case empty && existing.ListErr == nil:
		fmt.Fprint(o.stdout, "The old admin token left no tokens, keys or webhooks.\n\n")
	case empty:
	case o.revokeAll:
		o.revoke(ctx, existing)
	case stdinIsTerminal(o.cmd):
		return func(ctx context.Context) { o.offerToRevoke(ctx, existing) }
	default:
		fmt.Fprint(o.stdout, howToRevoke)
	}
	return nil
}

const howToRevoke = `All of these still work. Revoke one with "refkeeper token revoke", "key remove", "trust remove" or "webhook remove",
or all by starting once with --reset-admin-token --revoke-all.

`

func (o *serveOptions) offerToRevoke(ctx context.Context, existing *node.ExistingAccess) {
	signal.Ignore(syscall.SIGTTIN) // Otherwise reading the answer would suspend a server that runs as a background job.
	o.cmd.SetContext(ctx)
	if confirm(o.cmd, fmt.Sprintf("Revoke the %s listed above?", countAccess(existing)), "") != nil {
		fmt.Fprint(o.stdout, "\n"+howToRevoke)
		return
	}
	o.revoke(ctx, existing)
}

func countAccess(e *node.ExistingAccess) string {
	counts := units.Count(len(e.Tokens), "token") + ", " + units.Count(len(e.Keys), "key")
	if len(e.Trusts) > 0 {
		counts += ", " + units.Count(len(e.Trusts), "trust")
	}
	return counts + " and " + units.Count(len(e.Webhooks), "webhook")
}

func (o *serveOptions) printAccess(existing *node.ExistingAccess) {
	t := newTable(o.stdout)
	t.linef("Created directly or indirectly with a previous admin token (%s):", countAccess(existing))
	if len(existing.Tokens)+len(existing.Keys) > 0 {
		t.row()
		t.row("KIND", "ID", "USER", "MADE BY", "CREATED", "GRANTS")
	}
	for _, token := range existing.Tokens {
		credentialRow(t, "token", token)
	}
	for _, key := range existing.Keys {
		credentialRow(t, "key "+sshkey.Public{Wire: key.Public}.Fingerprint(), &key.Credential)
	}
	if len(existing.Trusts) > 0 {
		t.row()
		t.row(append([]string{"TRUST"}, trustColumns[1:]...)...)
	}
	for _, trust := range existing.Trusts {
		t.row(trustCells(serverapi.DescribeTrust(trust))...)
	}
	var webhooks []api.AddedWebhook
	for _, added := range existing.Webhooks {
		webhooks = append(webhooks, api.AddedWebhook(added.Authorship))
	}
	if len(webhooks) > 0 {
		t.row()
		addedWebhookRows(t, webhooks)
	}
	t.row()
	_ = t.Flush() // As with all start-up messages, a write error is ignored.
}

func credentialRow(t *table, kind string, c *access.Credential) {
	creator := "admin"
	if len(c.Makers) > 0 {
		creator = string(c.Makers[0])
	}
	var grants []api.Grant
	for _, g := range c.Grants {
		grants = append(grants, api.Grant{Repo: g.Repo, Access: string(g.Level), Ref: g.Ref})
	}
	t.row(kind, string(c.ID), c.User, creator, localTime(c.Created), describeGrants(grants))
}

func (o *serveOptions) revoke(ctx context.Context, existing *node.ExistingAccess) {
	if err := existing.Revoke(ctx); err != nil {
		fmt.Fprintf(o.stdout, "Not all of them were revoked: %v\nStart once more with --reset-admin-token --revoke-all.\n\n", err)
		return
	}
	fmt.Fprintf(o.stdout, "Revoked %s.\n\n", countAccess(existing))
}
