package access

import (
	"context"
	"math"
	"slices"
)

// AdminSwitchTime is how long other nodes may still accept an admin token that was replaced.
const AdminSwitchTime = reloadEvery + reloadEvery/4

// Lineage is the id of c's credential, followed by those of its makers.
func (c Caller) Lineage() []string {
	if c.holds == nil {
		return []string{c.Credential}
	}
	var ids []string
	for _, id := range c.holds.lineage() {
		ids = append(ids, string(id))
	}
	return ids
}

// MayAdminister reports whether c, or what it made, can have had admin access anywhere.
// One that could not be read may have.
func (c *Credential) MayAdminister() bool {
	return len(c.Grants) == 0 || slices.ContainsFunc(c.Grants, func(g Grant) bool { return g.Level == Administer })
}

// AdminMade is every live credential. Each was made with an admin token, or by one that was.
type AdminMade struct {
	Tokens []*Credential
	Keys   []*Key
}

// AdminMade reads them all.
func (c *Credentials) AdminMade(ctx context.Context) (made AdminMade, err error) {
	admin := Caller{Admin: true}
	if made.Tokens, _, err = c.Tokens(ctx, admin, "", math.MaxInt); err != nil {
		return made, err
	}
	made.Keys, err = c.Keys(ctx, admin)
	return made, err
}

// RevokeAll ends those credentials, and whatever they have made since.
func (c *Credentials) RevokeAll(ctx context.Context, made AdminMade) error {
	all := slices.Clone(made.Tokens)
	for _, key := range made.Keys {
		all = append(all, &key.Credential)
	}
	revoked := map[ID]bool{}
	for _, credential := range all {
		lineage := credential.lineage()
		root := lineage[len(lineage)-1]
		if revoked[root] {
			continue
		}
		if err := c.revoke(ctx, root); err != nil {
			return err
		}
		revoked[root] = true
	}
	return nil
}
