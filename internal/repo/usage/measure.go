package usage

import (
	"context"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// Figures are bytes in the store.
type Figures struct {
	// Packs is all that the current manifest needs: the packs with their indexes, the refs, and the manifest itself.
	Packs int64 `json:"packs,omitempty"`
	LFS   int64 `json:"lfs,omitempty"`
	// History is the rest: what only earlier changes or forks need, garbage that waits for a sweep, and all that a
	// deleted repository holds.
	History int64 `json:"history,omitempty"`
}

// Total is what a quota limits.
func (f Figures) Total() int64 { return f.Packs + f.LFS + f.History }

func (f Figures) plus(other Figures) Figures {
	return Figures{Packs: f.Packs + other.Packs, LFS: f.LFS + other.LFS, History: f.History + other.History}
}

// entry is the result of measuring a repository. It is zero for one that holds nothing.
type entry struct {
	// Name is OWNER/NAME in lower case.
	Name string `json:"name"`
	// Seq is the change that was current.
	Seq     uint64 `json:"seq"`
	Deleted bool   `json:"deleted,omitempty"`
	Emptied bool   `json:"emptied,omitempty"`
	Figures
	// InheritedLFS is the size of the LFS objects that a fork got from its source. It is not part of the Figures.
	InheritedLFS int64 `json:"inherited_lfs,omitempty"`
}

// nameOf returns the name under which a repository counts. It is empty if the repository was never created.
func nameOf(state *snapshot.Snapshot) string { return strings.ToLower(state.Name) }

// measure lists a repository's keys. The state only says which of them are current, so the total is right even if
// the state is out of date.
func (m *Meter) measure(ctx context.Context, state *snapshot.Snapshot) (entry, error) {
	current := map[string]bool{state.Link.Key(state.Repo): true}
	for _, value := range state.Values() {
		current[value.Key()] = true
	}
	lfsPrefix := lfs.Prefix(state.Repo)
	manifestPrefix := state.Repo.ManifestPrefix()
	var figures Figures
	hasContent := false
	for stored, err := range m.store.List(ctx, state.Repo.Prefix()) {
		switch {
		case err != nil:
			return entry{}, err
		case current[stored.Key]:
			figures.Packs += stored.Size
		case strings.HasPrefix(stored.Key, lfsPrefix):
			figures.LFS += stored.Size
		default:
			figures.History += stored.Size
		}
		if stored.Size > 0 && !strings.HasPrefix(stored.Key, manifestPrefix) {
			hasContent = true
		}
	}
	if state.Tombstone.Emptied && !hasContent {
		return entry{}, nil // The tombstone stays for ever, and nobody can free it.
	}
	measured := entry{Figures: figures}.in(state)
	var err error
	measured.InheritedLFS, err = m.inheritedLFS(ctx, state)
	return measured, err
}

// in returns the entry with the name and the status of a state.
func (e entry) in(state *snapshot.Snapshot) entry {
	e.Name = nameOf(state)
	e.Seq = state.Seq
	e.Deleted = state.Deleted()
	e.Emptied = state.Tombstone.Emptied
	if e.Deleted {
		e.Figures = Figures{History: e.Total()}
	}
	return e
}

// estimate brings an entry up to a later state, as far as the manifest allows. The total never falls, since a
// manifest does not say what a sweep has deleted.
func (e entry) estimate(state *snapshot.Snapshot) entry {
	own, _ := sizeOfValues(state)
	e.History += max(e.Packs-own, 0)
	e.Packs = own
	return e.in(state)
}

// sizeOfValues returns the size of the values that a state names: those that its repository stores, and those that
// it shares with the repositories that it was forked from.
func sizeOfValues(state *snapshot.Snapshot) (own, shared int64) {
	for _, value := range state.Values() {
		if value.Repo == state.Repo {
			own += value.Size
		} else {
			shared += value.Size
		}
	}
	return own, shared
}

// inheritedLFS returns zero for a damaged inheritance, through which no object can be read.
func (m *Meter) inheritedLFS(ctx context.Context, state *snapshot.Snapshot) (size int64, _ error) {
	inheritance, err := m.lfs.Inheritance(ctx, state.Manifest)
	if err != nil && !damage.Is(err) {
		return 0, err
	}
	for _, object := range inheritance.Objects {
		size += object.Size
	}
	return size, nil
}

// entries are results by repository.
type entries map[manifest.RepoID]entry

func (all entries) sum() (sum Figures) {
	for _, e := range all {
		sum = sum.plus(e.Figures)
	}
	return sum
}

// named returns the entries of the repositories that count under a name: a live one, and any that were deleted.
func (all entries) named(name string) entries {
	named := entries{}
	for id, e := range all {
		if e.Name == name {
			named[id] = e
		}
	}
	return named
}
