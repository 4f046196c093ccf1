package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// InspectPeople is the damage.Inspector of users, teams, links and their index keys. It offers no record from a
// backup, which may have a user enabled, or a grant that has since been taken away.
func (c *Credentials) InspectPeople(ctx context.Context) ([]damage.Finding, error) {
	indexed := map[string]bool{}
	for entry, err := range c.store.List(ctx, keys.PeopleIndexPrefix) {
		if err != nil {
			return nil, err
		}
		indexed[entry.Key] = true
	}
	return damage.InspectAll(ctx,
		inspectRecords(c.store, keys.LinkPrefix, c.inspectLink),
		inspectRecords(c.store, keys.TeamPrefix, func(ctx context.Context, key string) ([]damage.Finding, error) {
			return inspectListable(ctx, Watch[Team](c, key), indexed, c.teamFix(nameInKey(key, keys.TeamPrefix)))
		}),
		inspectRecords(c.store, keys.UserPrefix, func(ctx context.Context, key string) ([]damage.Finding, error) {
			return inspectListable(ctx, Watch[User](c, key), indexed, c.userFix(nameInKey(key, keys.UserPrefix)))
		}))
}

// inspectListable inspects a record, and looks for its index keys among those that were listed earlier.
func inspectListable[T listable](ctx context.Context, w Watched[T], indexed map[string]bool, fix *damage.Fix) (findings []damage.Finding, _ error) {
	value, err := w.read(ctx)
	if err != nil {
		return damage.Found(w.key, err, damage.Finding{Fix: fix})
	}
	for _, key := range slices.DeleteFunc(value.indexKeys(), func(key string) bool { return indexed[key] }) {
		lost, err := w.lostIndexKey(ctx, key)
		if err != nil {
			return nil, err
		}
		if lost {
			findings = append(findings, damage.Finding{Key: key, Problem: record.Missing(key).Error(), Fix: &damage.Fix{
				Description: "Store " + key + " again",
				Apply:       func(ctx context.Context) error { return w.credentials.changes.createIndexKey(ctx, key) },
			}})
		}
	}
	return findings, nil
}

// lostIndexKey tells a key that is lost from one that a change is about to store, or has just deleted.
func (w Watched[T]) lostIndexKey(ctx context.Context, key string) (bool, error) {
	recent, err := w.credentials.revocations.recent.fresh(ctx)
	if err != nil {
		return false, err
	}
	if _, isPending := recent.pendingValue(w.key); isPending {
		return false, nil
	}
	if found, err := w.credentials.revocations.hasMarker(ctx, key); found || err != nil {
		return false, err
	}
	value, err := w.read(ctx)
	return slices.Contains(indexKeysOf(value), key), err
}

func (c *Credentials) userFix(name string) *damage.Fix {
	return &damage.Fix{
		Description: fmt.Sprintf("Store the user %q as disabled, without grants or teams, which must then be given again", name),
		Apply: func(ctx context.Context) error {
			u := newUser(name)
			u.Disabled = true
			return c.user(name).Replace(ctx, u)
		},
	}
}

// teamFix takes the team's id from its index key, so that it keeps its members. Without that key it had been removed.
func (c *Credentials) teamFix(name string) *damage.Fix {
	return &damage.Fix{
		Description: fmt.Sprintf("Store the team %q without grants, which must then be given again", name),
		Apply: func(ctx context.Context) error {
			prefix := teamIndexPrefix(name)
			listed, err := c.store.ListPage(ctx, prefix, "", 2)
			if err != nil {
				return err
			}
			if len(listed) != 1 {
				return c.team(name).Replace(ctx, Team{Name: name, ID: newStamp(), Removed: true})
			}
			return c.team(name).Replace(ctx, Team{Name: name, ID: strings.TrimPrefix(listed[0].Key, prefix)})
		},
	}
}

func (c *Credentials) inspectLink(ctx context.Context, key string) ([]damage.Finding, error) {
	link := Watch[personLink](c, key)
	return damage.Found(key, link.Check(ctx), damage.Finding{Fix: &damage.Fix{
		Description: "Link the person of " + key + " to the user whose record names that person",
		Apply: func(ctx context.Context) error {
			name, err := c.userLinkedAt(ctx, key)
			if err != nil {
				return err
			}
			return link.Replace(ctx, personLink{name})
		},
	}})
}

// userLinkedAt reads all users, and returns the name of the one whose person has a link, or "".
func (c *Credentials) userLinkedAt(ctx context.Context, linkKey string) (string, error) {
	userKeys, err := record.KeysWitnessed(ctx, c.store, keys.UserPrefix)
	if err != nil {
		return "", err
	}
	names, err := parallel.Map(ctx, store.Parallel, userKeys, func(ctx context.Context, key string) (string, error) {
		u, err := Watch[User](c, key).read(ctx)
		if err != nil && !errors.Is(err, store.ErrCorrupt) {
			return "", err
		}
		if c.linkOf(u.Person).key != linkKey {
			return "", nil
		}
		return u.Name, nil
	})
	return slices.Max(append(names, "")), err
}
