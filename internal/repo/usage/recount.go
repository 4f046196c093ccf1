package usage

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// fanOut is how many owners are recounted at a time, and how many shards of each.
const fanOut = 8

// errRenamed means that a repository no longer has the name of the state that was to be measured.
var errRenamed = errors.New("the repository was renamed")

// recount measures repositories, stores the results, and takes the repositories off the queue. A failure for one owner
// does not stop the others. Even with an error, it returns the results that it has.
func (m *Meter) recount(ctx context.Context, states []*snapshot.Snapshot, began moment) (entries, error) {
	byOwner := groupBy(states, OwnerOf)
	owners := slices.Collect(maps.Keys(byOwner))
	failures := make([]error, len(owners))
	results := make([]entries, len(owners))
	err := parallel.Range(ctx, fanOut, len(owners), func(ctx context.Context, i int) error {
		results[i], failures[i] = m.recountOwner(ctx, owners[i], byOwner[owners[i]])
		if failures[i] == nil {
			m.queue.remove(began, slices.Collect(maps.Keys(results[i]))...)
		}
		return nil
	})
	measured := entries{}
	for i, result := range results {
		maps.Copy(measured, result)
		if err == nil {
			err = failures[i]
		}
	}
	return measured, err
}

// groupBy groups states by a function of their names.
func groupBy(states []*snapshot.Snapshot, keyOf func(name string) string) map[string][]*snapshot.Snapshot {
	groups := map[string][]*snapshot.Snapshot{}
	for _, state := range states {
		key := keyOf(nameOf(state))
		groups[key] = append(groups[key], state)
	}
	return groups
}

// recountOwner writes each shard, and then the owner's record, at most once for all the given repositories.
func (m *Meter) recountOwner(ctx context.Context, owner string, states []*snapshot.Snapshot) (entries, error) {
	byShard := groupBy(states, shardKey)
	shardKeys := slices.Collect(maps.Keys(byShard))
	results := make([]entries, len(shardKeys))
	sums := make([]Figures, len(shardKeys))
	err := parallel.Range(ctx, fanOut, len(shardKeys), func(ctx context.Context, i int) (err error) {
		results[i], sums[i], err = m.recountShard(ctx, shardKeys[i], byShard[shardKeys[i]])
		return err
	})
	measured := entries{}
	seen := map[string]Figures{}
	for i, key := range shardKeys {
		maps.Copy(measured, results[i])
		seen[key] = sums[i]
	}
	if err != nil {
		return measured, err
	}
	return measured, m.updateTotal(ctx, owner, seen)
}

// recountShard returns the results, and the shard's new sum. It leaves out a repository that was renamed meanwhile.
func (m *Meter) recountShard(ctx context.Context, key string, states []*snapshot.Snapshot) (measured entries, sum Figures, _ error) {
	measured = entries{}
	replaces := entries{} // The entry that was stored when each measurement began.
	emptiedNames := map[string]bool{}
	shard, err := updateRecord(ctx, m.store, key, func(shard *entries) (bool, error) {
		next := entries{}
		maps.Copy(next, *shard)
		for _, state := range states {
			stored := next[state.Repo]
			result, done := measured[state.Repo]
			// After a lost swap, a result still holds unless another node has measured the same repository.
			if !done || stored != replaces[state.Repo] && stored != result {
				var err error
				result, err = m.measureToReplace(ctx, state, stored)
				if errors.Is(err, errRenamed) {
					continue
				}
				if err != nil {
					return false, err
				}
				measured[state.Repo] = result
				replaces[state.Repo] = stored
			}
			next[state.Repo] = result
			if state.Tombstone.Emptied || result.Emptied || stored.Emptied {
				emptiedNames[nameOf(state)] = true
			}
		}
		maps.DeleteFunc(next, func(_ manifest.RepoID, e entry) bool { return e == entry{} })
		next.trim()
		changed := !maps.Equal(*shard, next)
		*shard = next
		return changed, nil
	})
	if err != nil {
		return measured, sum, err
	}
	for name := range emptiedNames {
		if err := m.listIfEmptied(ctx, name, shard); err != nil {
			return measured, sum, err
		}
	}
	return measured, shard.sum(), nil
}

// measureToReplace measures a repository. The argument stored is its present entry in its name's shard, or zero
// if it has none. If the repository is new to that name, it first loses its entry under any other.
func (m *Meter) measureToReplace(ctx context.Context, state *snapshot.Snapshot, stored entry) (entry, error) {
	name := nameOf(state)
	isNewToName := stored.Name != name
	// An emptied repository cannot change its name or come back.
	if stored.Seq > state.Seq || isNewToName && !state.Tombstone.Emptied {
		var err error
		state, err = m.registry.Repo(state.Repo).Latest(ctx)
		if err != nil {
			return entry{}, err
		}
		if nameOf(state) != name {
			m.Notify(state)
			return entry{}, errRenamed
		}
	}
	result, err := m.measure(ctx, state)
	if err == nil && isNewToName && result != (entry{}) {
		err = m.file(ctx, state.Repo, name)
	}
	return result, err
}

// file records the name under which a repository is about to get its entry, and removes the entry that it has under
// another name. It removes that first, so that after a crash the next measurement finishes the move.
func (m *Meter) file(ctx context.Context, id manifest.RepoID, name string) error {
	_, err := updateRecord(ctx, m.store, filedKey(id), func(filed *entryLocation) (bool, error) {
		former := filed.Under
		filed.Under = name
		if former == "" || shardKey(former) == shardKey(name) {
			return former != name, nil
		}
		return true, m.removeEntry(ctx, id, former)
	})
	return err
}

// removeEntry takes a repository out of the figures of a name and of its owner.
func (m *Meter) removeEntry(ctx context.Context, id manifest.RepoID, name string) error {
	key := shardKey(name)
	shard, err := record.UpdateOrReset(ctx, m.store, key, func(shard *entries) bool {
		if (*shard)[id].Name != name {
			return false
		}
		delete(*shard, id)
		return true
	})
	if err != nil {
		return err
	}
	return m.updateTotal(ctx, OwnerOf(name), map[string]Figures{key: shard.sum()})
}

// listIfEmptied keeps a name in the lists of usage for as long as an emptied repository holds bytes under it. The
// catalogue has no such repositories.
func (m *Meter) listIfEmptied(ctx context.Context, name string, shard entries) error {
	hasEmptied := func(shard entries) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(shard.named(name))), func(e entry) bool { return e.Emptied })
	}
	return m.setListed(ctx, emptiedList.key(name), hasEmptied(shard), func() (bool, error) {
		shard, err := loadRecord[entries](ctx, m, shardKey(name))
		return hasEmptied(shard), err
	})
}
