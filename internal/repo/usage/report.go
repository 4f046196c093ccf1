package usage

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// MaxCatchUp is how many repositories a page measures because the index is behind. It takes those that changed last.
const MaxCatchUp = 8

// Row is the usage of an owner, or of the repositories that count under one name.
type Row struct {
	Name string
	Figures
	// Shared is what a fork reads from the repositories that store it.
	Shared int64
	// Deleted says that no live repository has the name.
	Deleted bool
	// Estimated says that a repository has changed since it was measured. Only Packs is then up to date.
	Estimated bool
	// Err is set if a repository cannot be read. The figures are then those of its last measurement, if any.
	Err error
}

// Candidate is OWNER/NAME in lower case, and the repositories that may count under it besides those in the index. If
// there are no IDs, the name's record is asked.
type Candidate struct {
	Name string
	IDs  []manifest.RepoID
}

// holder is a repository that may count under a name.
type holder struct {
	id    manifest.RepoID
	entry entry
	// state is nil if it was not needed, or if err says why it cannot be read.
	state *snapshot.Snapshot
	err   error
	// behind says that the repository has changed since its entry was stored.
	behind bool
}

// Repositories returns a row for each candidate that holds bytes. With recount, it measures them all. Otherwise it
// takes three store calls for each: its shard, its pointer and its manifest.
func (m *Meter) Repositories(ctx context.Context, candidates []Candidate, recount bool) ([]Row, error) {
	began := m.queue.now()
	recount = recount || !m.hasIndex()
	var shardKeys []string
	if m.hasIndex() {
		for _, candidate := range candidates {
			shardKeys = append(shardKeys, shardKey(candidate.Name))
		}
	}
	shards, err := m.loadShards(ctx, shardKeys)
	if err != nil {
		return nil, err
	}
	holders, err := parallel.Map(ctx, store.Parallel, candidates, func(ctx context.Context, candidate Candidate) ([]*holder, error) {
		return m.findHolders(ctx, candidate, shards[shardKey(candidate.Name)].named(candidate.Name), recount)
	})
	if err != nil {
		return nil, err
	}
	if err := m.catchUp(ctx, slices.Concat(holders...), recount, began); err != nil {
		return nil, err
	}
	var rows []Row
	for i, candidate := range candidates {
		if row, holds := rowOf(candidate.Name, holders[i]); holds {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// findHolders reads the states of a name's repositories. Unless recount is set, it trusts the entry of a deleted one.
func (m *Meter) findHolders(ctx context.Context, candidate Candidate, stored entries, recount bool) (holders []*holder, _ error) {
	ids := slices.AppendSeq(slices.Clone(candidate.IDs), maps.Keys(stored))
	if len(candidate.IDs) == 0 && (recount || len(stored) == 0) {
		binding, err := names.Load(ctx, m.store, candidate.Name)
		if isUnreadable(err) {
			holders = append(holders, &holder{err: err})
		} else if err != nil {
			return nil, err
		}
		ids = append(ids, binding.IDs()...)
	}
	slices.SortFunc(ids, manifest.RepoID.Compare)
	for _, id := range slices.Compact(ids) {
		h := &holder{id: id, entry: stored[id]}
		holders = append(holders, h)
		isQueued := m.queue.has(id)
		if h.entry.Deleted && !isQueued && !recount {
			continue
		}
		state, err := m.registry.Repo(id).Latest(ctx)
		switch {
		case isUnreadable(err):
			h.err = err
		case err != nil:
			return nil, err
		case state.Name != "":
			h.state = state
			h.behind = isQueued || h.entry.Seq != state.Seq
		}
	}
	return holders, nil
}

// catchUp measures some or all of the holders that are behind, and estimates the others.
func (m *Meter) catchUp(ctx context.Context, holders []*holder, all bool, began moment) error {
	holders = slices.DeleteFunc(holders, func(h *holder) bool { return h.state == nil || !h.behind && !all })
	slices.SortFunc(holders, func(a, b *holder) int { return cmp.Compare(b.state.Time, a.state.Time) })
	if !all && len(holders) > MaxCatchUp {
		for _, h := range holders[MaxCatchUp:] {
			h.entry = h.entry.estimate(h.state)
		}
		holders = holders[:MaxCatchUp]
	}
	var measured entries
	if m.hasIndex() {
		states := map[manifest.RepoID]*snapshot.Snapshot{}
		for _, h := range holders {
			states[h.id] = h.state
		}
		// A store that is full must still say what fills it.
		var err error
		measured, err = m.recount(ctx, slices.Collect(maps.Values(states)), began)
		m.logFailure(ctx, err)
	}
	return parallel.Each(ctx, store.Parallel, holders, func(ctx context.Context, h *holder) (err error) {
		var done bool
		h.behind = false
		h.entry, done = measured[h.id]
		if !done {
			h.entry, err = m.measure(ctx, h.state)
		}
		return err
	})
}

// rowOf adds up the holders that count under a name, and reports whether there are any.
func rowOf(name string, holders []*holder) (row Row, holds bool) {
	row = Row{Name: name, Deleted: true}
	for _, h := range holders {
		if h.err != nil {
			row.Err = h.err
			row.Deleted = row.Deleted && h.entry.Deleted
			holds = true
		}
		if h.entry.Name != name {
			continue
		}
		holds = true
		row.Figures = row.plus(h.entry.Figures)
		row.Estimated = row.Estimated || h.behind
		if h.state != nil && h.state.Live() {
			_, sharedValues := sizeOfValues(h.state)
			row.Name = h.state.Name
			row.Deleted = false
			row.Shared = sharedValues + h.entry.InheritedLFS
		}
	}
	return row, holds
}

// CatchUpOwners measures the repositories that this node changed last, among those of the owners that match.
func (m *Meter) CatchUpOwners(ctx context.Context, match func(owner string) bool) {
	m.logFailure(ctx, m.measureQueued(ctx, MaxCatchUp, func(queued *change) bool { return match(OwnerOf(queued.name)) }))
}
