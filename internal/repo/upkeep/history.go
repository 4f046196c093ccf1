package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/summary"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// minSummarized is the number of retained manifests from which a sweep stores a summary. Fewer are read about as fast.
const minSummarized = 32

// history is what a sweep knows of the manifests that a snapshot retains.
type history struct {
	*summary.Summary
	// unread is the newest manifest that is known only from a stored summary, or zero. So are all older ones.
	unread uint64
	// damage is the error for the newest manifest that cannot be read. Of the older ones, only resets are then known.
	damage error
}

func worthSummarizing(snap *snapshot.Snapshot) bool {
	return snap.Version >= manifest.Version2 && snap.Seq-snap.Horizon+1 >= minSummarized
}

// readHistory reads only the manifests that are newer than known, or than the stored summary if known is nil. If that
// does not describe the older part of the snapshot's own chain, it reads all retained manifests.
func (u *Upkeep) readHistory(ctx context.Context, snap *snapshot.Snapshot, known *history, progress io.Writer) (_ *history, err error) {
	if !worthSummarizing(snap) {
		return readWholeHistory(ctx, snap, progress)
	}
	if known == nil {
		known, err = u.loadSummary(ctx, snap)
		if err != nil {
			return nil, err
		}
	}
	if known != nil && known.damage == nil && known.Oldest <= snap.Horizon && snap.Horizon <= known.Head.Seq {
		extended, ok, err := known.extendTo(ctx, snap, progress)
		if ok || err != nil {
			return extended, err
		}
	}
	return readWholeHistory(ctx, snap, progress)
}

func readWholeHistory(ctx context.Context, snap *snapshot.Snapshot, progress io.Writer) (*history, error) {
	whole, _, err := readManifests(ctx, snap, snap.Horizon, progress)
	return whole, err
}

// extendTo reports false unless snap descends from the head of h, through manifests that can all be read.
func (h *history) extendTo(ctx context.Context, snap *snapshot.Snapshot, progress io.Writer) (extended *history, ok bool, err error) {
	if snap.Seq <= h.Head.Seq {
		return h, snap.Link == h.Head, nil
	}
	extended, child, err := readManifests(ctx, snap, h.Head.Seq+1, progress)
	if err != nil || extended.damage != nil || child.Ancestors[0] != h.Head {
		return nil, false, err
	}
	extended.noteReset(h.Head.Seq, h.HeadTime, child.Time)
	extended.Include(h.Summary)
	extended.unread = h.unread
	return extended, true, nil
}

// readManifests summarizes snap and its ancestors down to the one numbered oldest. It also returns the last that it read.
func readManifests(ctx context.Context, snap *snapshot.Snapshot, oldest uint64, progress io.Writer) (*history, *snapshot.Snapshot, error) {
	h := &history{Summary: summary.New(snap.Link, snap.Time, snap.Horizon)}
	child := snap
	var childValues []manifest.Value
	for retained, err := range snap.History(ctx, oldest) {
		if damage.Is(err) {
			h.damage = cmp.Or(h.damage, err)
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		h.noteReset(retained.Seq, retained.Time, child.Time)
		values := retained.Values()
		if h.damage == nil {
			h.add(retained, values, childValues)
		}
		child = retained
		childValues = values
		if retained.Seq%progressEvery == 0 {
			fmt.Fprintf(progress, "Marking: %d of %d manifests\r", snap.Seq-retained.Seq, snap.Seq-oldest)
		}
	}
	return h, child, nil
}

// add records a manifest and its values. It skips those of the manifest's child, which are recorded already.
func (h *history) add(m *snapshot.Snapshot, values, childValues []manifest.Value) {
	key := summary.HashOf(m.Link.Key(m.Repo))
	h.Manifests[key] = summary.Manifest{Seq: max(h.Manifests[key].Seq, m.Seq)}
	for _, value := range values {
		if value.Repo != m.Repo {
			h.LastShared = max(h.LastShared, m.Seq)
		} else if !slices.Contains(childValues, value) {
			key := summary.HashOf(value.Key())
			h.Values[key] = max(h.Values[key], m.Seq)
		}
	}
}

func (h *history) noteReset(seq uint64, own, child manifest.Time) {
	if own > child {
		h.Resets = append(h.Resets, summary.Reset{Seq: seq, From: own, To: child})
	}
}

// noteListed is called for each listed key. It records the size of a manifest that was read. It reports whether the
// key is that of an unread manifest, and has the size that it had when it was read.
func (h *history) noteListed(key summary.Hash, size int64) (confirmsUnread bool) {
	m, isManifest := h.Manifests[key]
	if isManifest && m.Seq > h.unread {
		h.Manifests[key] = summary.Manifest{Seq: m.Seq, Size: size}
		return false
	}
	return isManifest && m.Size == size
}

func (h *history) countUnread() uint64 { return max(h.unread+1, h.Oldest) - h.Oldest }

// loadSummary returns the newest stored summary that may be of use to snap. It returns nil if there is none, or if
// that one cannot be used.
func (u *Upkeep) loadSummary(ctx context.Context, snap *snapshot.Snapshot) (*history, error) {
	var key string
	newest := snap.Horizon
	for entry, err := range u.registry.Store.List(ctx, summary.Prefix(snap.Repo)) {
		if err != nil {
			return nil, err
		}
		if head, ok := summary.HeadOf(snap.Repo, entry.Key); ok && newest <= head && head <= snap.Seq {
			key = entry.Key
			newest = head
		}
	}
	if key == "" {
		return nil, nil
	}
	data, err := store.Read(ctx, u.registry.Store, key, summary.MaxSize)
	if err != nil && !damage.Is(err) {
		return nil, err
	}
	var stored *summary.Summary
	if err == nil {
		stored, err = summary.Decode(snap.Repo, key, data)
	}
	if err != nil {
		u.log.Info("a sweep cannot use the last one's summary, and reads all manifests", "key", key, "error", err)
		return nil, nil
	}
	return &history{Summary: stored, unread: stored.Head.Seq}, nil
}

// replaceSummaries stores the summary of a sweep, if that is worth it, and then deletes those of earlier sweeps.
func (u *Upkeep) replaceSummaries(ctx context.Context, snap *snapshot.Snapshot, h *history, earlier []string) error {
	if h.damage != nil {
		return nil //nolint:nilerr // The sweep reports the damage. A summary with a gap must not be stored.
	}
	if worthSummarizing(snap) {
		key, data, err := h.Encode(snap.Repo)
		if err != nil {
			return err
		}
		if err := u.registry.Store.Create(ctx, key, store.Bytes(data)); err != nil {
			return err
		}
	}
	return parallel.Each(ctx, store.Parallel, earlier, u.registry.Store.Delete)
}
