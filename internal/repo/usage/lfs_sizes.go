package usage

import (
	"cmp"
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Sizes are bytes by repository.
type Sizes map[manifest.RepoID]int64

// Of returns a repository's size, or nil if it is not known.
func (s Sizes) Of(id manifest.RepoID) *int64 {
	if size, ok := s[id]; ok {
		return &size
	}
	return nil
}

// LFSSizes returns the size of the LFS objects that each live repository can read, its own and those that it
// inherited. It takes one store call for each, and a constant. A list must not fail for want of these, so the result leaves
// out the repositories whose size is not known. A nil Meter knows none.
func (m *Meter) LFSSizes(ctx context.Context, states []*snapshot.Snapshot) Sizes {
	known := Sizes{}
	if m == nil {
		return known
	}
	var shards map[string]entries
	if m.hasIndex() {
		var err error
		shards, err = m.loadShardsWithNewLFS(ctx, states)
		if err != nil {
			m.logFailure(ctx, err)
			return known
		}
	}
	// For a repository without an index entry, list its LFS objects in the store. If the store has a usage index, do
	// that for only the newest few such repositories.
	var unmeasured []*snapshot.Snapshot
	for _, state := range states {
		if e, ok := shards[shardKey(nameOf(state))][state.Repo]; ok && !e.Deleted {
			known[state.Repo] = e.LFS + e.InheritedLFS
		} else {
			unmeasured = append(unmeasured, state)
		}
	}
	if m.hasIndex() {
		slices.SortFunc(unmeasured, func(a, b *snapshot.Snapshot) int { return cmp.Compare(b.Time, a.Time) })
		unmeasured = unmeasured[:min(len(unmeasured), MaxCatchUp)]
	}
	listed, err := parallel.Map(ctx, store.Parallel, unmeasured, m.listLFS)
	if err != nil {
		m.logFailure(ctx, err)
		return known
	}
	for i, state := range unmeasured {
		known[state.Repo] = listed[i]
	}
	return known
}

// loadShardsWithNewLFS reads the shards of some repositories, after it has measured the last few whose LFS objects
// this node has changed.
func (m *Meter) loadShardsWithNewLFS(ctx context.Context, states []*snapshot.Snapshot) (map[string]entries, error) {
	wanted := map[manifest.RepoID]bool{}
	var shardKeys []string
	for _, state := range states {
		wanted[state.Repo] = true
		shardKeys = append(shardKeys, shardKey(nameOf(state)))
	}
	m.logFailure(ctx, m.measureQueued(ctx, MaxCatchUp, func(queued *change) bool { return queued.affectsLFS && wanted[queued.id] }))
	return m.loadShards(ctx, shardKeys)
}

func (m *Meter) listLFS(ctx context.Context, state *snapshot.Snapshot) (int64, error) {
	size, err := m.inheritedLFS(ctx, state)
	if err != nil {
		return 0, err
	}
	for stored, err := range m.store.List(ctx, lfs.Prefix(state.Repo)) {
		if err != nil {
			return 0, err
		}
		size += stored.Size
	}
	return size, nil
}
