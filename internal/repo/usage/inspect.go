package usage

import (
	"context"
	"fmt"
	"maps"

	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// Inspect is the damage.Inspector of the quotas, and of the one fault in the index that the patrol cannot find. The
// repair resets damaged records of the index without this inspector, as the table of keys tells it to.
func (m *Meter) Inspect(ctx context.Context) ([]damage.Finding, error) {
	return damage.InspectAll(ctx, m.Quotas.inspect, m.inspectEntries)
}

func (q *Quotas) inspect(ctx context.Context) ([]damage.Finding, error) {
	known := sizes{}
	maps.Copy(known, q.known.Load().sizes)
	description := `Remove all quotas, which must then be set again with "refkeeper quota set"`
	if len(known) > 0 {
		description = fmt.Sprintf("Store the %s that this node read last. Any later change to them is lost", units.Count(len(known), "quota"))
	}
	fix := damage.ReplaceRecord(q.registry.Store, keys.Quotas, known, description)
	return damage.InspectRecord[sizes](q.registry.Store, keys.Quotas, damage.Finding{Copyable: true, Fix: fix})(ctx)
}

// inspectEntries finds the entries that a rename has left behind, because the record of where they were filed was lost.
func (m *Meter) inspectEntries(ctx context.Context) ([]damage.Finding, error) {
	var shardKeys []string
	for key, err := range m.store.Keys(ctx, shardPrefix) {
		if err != nil {
			return nil, err
		}
		shardKeys = append(shardKeys, key)
	}
	return damage.InspectEach(ctx, shardKeys, func(ctx context.Context, key string) (findings []damage.Finding, _ error) {
		shard, err := loadRecord[entries](ctx, m, key)
		if err != nil {
			return nil, err
		}
		for id, e := range shard {
			stray, err := m.isStray(ctx, id, e.Name)
			if err != nil {
				return nil, err
			}
			if stray {
				findings = append(findings, m.strayFinding(id, e.Name))
			}
		}
		return findings, nil
	})
}

// isStray reports whether a repository has an entry under a former name, which no measurement will remove.
func (m *Meter) isStray(ctx context.Context, id manifest.RepoID, name string) (bool, error) {
	filed, err := record.Load[entryLocation](ctx, m.store, filedKey(id))
	if filed.Under == name || err != nil && !isUnreadable(err) {
		return false, err
	}
	state, err := m.registry.Repo(id).Latest(ctx)
	if isUnreadable(err) {
		return false, nil
	}
	if err != nil || nameOf(state) == name {
		return false, err
	}
	// A move may have been under way, which removes the entry before it changes the other record.
	shard, err := loadRecord[entries](ctx, m, shardKey(name))
	return shard[id].Name == name, err
}

func (m *Meter) strayFinding(id manifest.RepoID, name string) damage.Finding {
	return damage.Finding{
		Key:     shardKey(name),
		Problem: fmt.Sprintf("%s still counts the repository %s under its former name %s", shardKey(name), id, name),
		Fix: &damage.Fix{
			Description: "Take the repository out of the usage of " + name,
			Apply:       func(ctx context.Context) error { return m.removeEntry(ctx, id, name) },
		},
	}
}
