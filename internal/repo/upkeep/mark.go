package upkeep

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// progressEvery is the number of manifests or keys between two lines of progress.
const progressEvery = 1000

// markSet holds the keys of one repository that a sweep must keep. It stores only a hash of each key, since a
// collision merely keeps some garbage until the next sweep.
type markSet struct {
	repo manifest.RepoID
	seed maphash.Seed
	pins pinSet
	lfs  lfs.Garbage

	mu   sync.Mutex
	keys map[uint64]struct{}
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
func (u *Upkeep) mark(ctx context.Context, repo *publish.Repo, snap *snapshot.Snapshot, request sweepParams) (marks *markSet, err error) {
	marks = &markSet{repo: snap.Repo, seed: maphash.MakeSeed(), keys: map[uint64]struct{}{}}
	var last []manifest.Value
	for retained, err := range snap.History(ctx, snap.Horizon) {
		if unreadable, ok := errors.AsType[*snapshot.Unreadable](err); ok {
			err = marks.keepIfDamaged(unreadable.Link, overtakenBySweep(ctx, repo, snap, err))
			if err == nil {
				break
			}
		}
		if err != nil {
			return nil, err
		}
		values := retained.Values()
		marks.add(retained.Link, values, last)
		last = values
		if retained.Seq%progressEvery == 0 {
			fmt.Fprintf(request.progress(), "Marking: %d of %d manifests\r", snap.Seq-retained.Seq, snap.Seq-snap.Horizon)
		}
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
			marks.add(link, pinned.Values(), nil)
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

// add marks a manifest and its values. It skips the values in known, which are marked already.
func (m *markSet) add(link manifest.Link, values, known []manifest.Value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.keys[maphash.String(m.seed, link.Key(m.repo))] = struct{}{}
	for _, value := range values {
		if value.Repo != m.repo {
			m.needsSource = true
		} else if !slices.Contains(known, value) {
			m.keys[maphash.String(m.seed, value.Key())] = struct{}{}
		}
	}
}

// isGarbage reports whether a sweep may delete key. That is never true for a key of the given epoch or a later
// one, or for a key of an unknown kind.
func (m *markSet) isGarbage(key string, epoch uint64) bool {
	if stored, ok := manifest.EpochOf(key); ok {
		_, isMarked := m.keys[maphash.String(m.seed, key)]
		return stored < epoch && !isMarked && stored >= m.keepEpochsBelow
	}
	return (m.pins.releasedKeys[key] || m.lfs.Keys[key]) && keys.KindOf(key).Sweep == keys.SweepByWriter
}

func (u *Upkeep) deleteUnmarked(ctx context.Context, snap *snapshot.Snapshot, marks *markSet, request SweepRequest) (SweepResult, Stored, error) {
	var kept Stored
	swept := SweepResult{Horizon: snap.Horizon, Pins: max(marks.pins.count, marks.lfs.Holders), Damage: marks.damage}
	deletes, ctx := errgroup.WithContext(ctx)
	deletes.SetLimit(store.Parallel)
	for entry, err := range u.registry.Store.List(ctx, snap.Repo.Prefix()) {
		if err != nil {
			deletes.Go(func() error { return err })
			break
		}
		if !marks.isGarbage(entry.Key, snap.Epoch) {
			kept.add(entry)
			continue
		}
		swept.Keys++
		swept.Bytes += entry.Size
		if !request.DryRun {
			deletes.Go(func() error { return u.registry.Store.Delete(ctx, entry.Key) })
			if swept.Keys%progressEvery == 0 {
				fmt.Fprintf(request.progress(), "Deleting: %d keys\r", swept.Keys)
			}
		}
	}
	return swept, kept, deletes.Wait()
}
