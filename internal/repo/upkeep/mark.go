package upkeep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/summary"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// progressEvery is the number of manifests or keys between two lines of progress.
const progressEvery = 1000

// markSet holds the keys of one repository that a sweep must keep.
type markSet struct {
	repo     manifest.RepoID
	retained *history
	pins     pinSet
	lfs      lfs.Garbage

	mu sync.Mutex
	// pinned has the pinned manifests and their values.
	pinned map[summary.Hash]bool
	// needsSource says that a marked manifest names a value in the repository that this one was
	// forked from.
	needsSource bool
	// damage is set if a manifest that must be kept cannot be read. Its values, and the manifests that only it
	// links to, were all stored in epochs below keepEpochsBelow. The sweep deletes nothing from those epochs.
	damage          error
	keepEpochsBelow uint64
}

// mark marks every retained or pinned manifest, and the values that those name. It tolerates a damaged manifest,
// and fails at any other error.
func (u *Upkeep) mark(ctx context.Context, repo *publish.Repo, snap *snapshot.Snapshot, retained *history, request sweepParams) (marks *markSet, err error) {
	marks = &markSet{repo: snap.Repo, retained: retained, pinned: map[summary.Hash]bool{}, needsSource: retained.LastShared > 0}
	err = retained.damage
	if unreadable, ok := errors.AsType[*snapshot.Unreadable](err); ok {
		err = marks.keepIfDamaged(unreadable.Link, overtakenBySweep(ctx, repo, snap, err))
	}
	if err != nil {
		return nil, err
	}
	if marks.pins, err = u.readPins(ctx, snap.Repo, request); err != nil {
		return nil, err
	}
	// The pins must be read first, because that abandons the forks whose creation failed.
	marks.lfs, err = u.LFS.Garbage(ctx, snap, func(ctx context.Context, id manifest.RepoID) (*snapshot.Snapshot, error) {
		return u.registry.Repo(id).Latest(ctx)
	})
	if err != nil {
		return nil, err
	}
	return marks, parallel.Each(ctx, store.Parallel, slices.Collect(maps.Keys(marks.pins.manifests)), func(ctx context.Context, link manifest.Link) error {
		pinned, err := u.registry.Blobs.Manifest(ctx, snap.Repo, link)
		switch {
		case err == nil:
			marks.addPinned(link, pinned.Values())
			return nil
		case errors.Is(err, store.ErrNotFound) && marks.pins.manifests[link] == pinPending:
			return nil
		}
		return marks.keepIfDamaged(link, overtakenBySweep(ctx, repo, snap, err))
	})
}

// keepIfDamaged protects every key that a manifest may name, if err says that the manifest is damaged. It returns
// any other error.
func (m *markSet) keepIfDamaged(link manifest.Link, err error) error {
	if !damage.Is(err) || errors.Is(err, ErrOvertaken) {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.damage = fmt.Errorf("%w: change %d cannot be read, so every key that it may refer to was kept: %s", store.ErrCorrupt, link.Seq, err.Error())
	m.keepEpochsBelow = max(m.keepEpochsBelow, link.Epoch+1)
	m.needsSource = true
	return nil
}

func (m *markSet) addPinned(link manifest.Link, values []manifest.Value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pinned[summary.HashOf(link.Key(m.repo))] = true
	for _, value := range values {
		if value.Repo != m.repo {
			m.needsSource = true
		} else {
			m.pinned[summary.HashOf(value.Key())] = true
		}
	}
}

// isGarbage reports whether a sweep may delete key. That is never true for a key of the given epoch or a later
// one, or for a key of an unknown kind.
func (m *markSet) isGarbage(key string, hash summary.Hash, epoch uint64) bool {
	if stored, ok := manifest.EpochOf(key); ok {
		isMarked := m.retained.Has(hash) || m.pinned[hash]
		return stored < epoch && !isMarked && stored >= m.keepEpochsBelow
	}
	return (m.pins.releasedKeys[key] || m.lfs.Keys[key]) && keys.KindOf(key).Sweep == keys.SweepByWriter
}
