package upkeep

import (
	"context"
	"io"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/summary"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// sweepNeed says when a repository needs its next sweep.
type sweepNeed int

const (
	sweepLater sweepNeed = iota
	sweepNow
	// sweepNever is for an emptied repository that has no garbage, and keeps nothing for forks.
	sweepNever
)

func nowIf(due bool, err error) (sweepNeed, error) {
	if due {
		return sweepNow, err
	}
	return sweepLater, err
}

// sweepNeed decides whether the patrol is to sweep a repository.
func (u *Upkeep) sweepNeed(ctx context.Context, repo *publish.Repo, snap *snapshot.Snapshot, request sweepParams) (sweepNeed, error) {
	switch {
	case request.Retain == Forever:
		return sweepLater, nil
	case hasFutureTime(snap.Manifest): // The sweep resets that time.
		return sweepNow, nil
	case time.Since(snap.Swept.UTC()) < request.Retain.patrolPeriod():
		return sweepLater, nil
	case snap.Deleted() && !snap.Tombstone.Emptied && request.expired(snap.Tombstone.Time):
		return sweepNow, nil
	case snap.Seq == 0 || snap.Tombstone.Emptied || isIdle(snap):
		return u.idleSweepNeed(ctx, repo, snap, request)
	}
	return nowIf(horizonAdvances(ctx, snap, request.retentionWindow))
}

// idleSweepNeed is sweepNeed for a repository that has not changed since its last sweep, is emptied, or has no
// manifest. Sweeping it every period would only free the manifest of the previous sweep. So idleSweepNeed only looks for
// failed uploads and released pins. Damage that no sweep can remove yet is returned as the error.
func (u *Upkeep) idleSweepNeed(ctx context.Context, repo *publish.Repo, snap *snapshot.Snapshot, request sweepParams) (sweepNeed, error) {
	preview := SweepResult{Horizon: max(snap.Horizon, 1)}
	plain, err := u.storesOnlyHistory(ctx, snap)
	if err == nil && !plain {
		preview, err = u.sweep(ctx, repo, snap, SweepRequest{Retain: Forever, DryRun: true}.byWallClock())
	}
	if err != nil {
		return sweepLater, err
	}
	manifests := int64(preview.Horizon - max(snap.Horizon, 1))
	hasGarbage := preview.Keys > manifests
	unused := snap.Tombstone.Emptied && preview.Pins == 0 && preview.Damage == nil
	switch {
	case hasGarbage && snap.Seq == 0:
		return nowIf(u.mayAbandon(ctx, repo.ID, request))
	case hasGarbage, unused && snap.NeedsPin(): // A sweep that was interrupted has not released the pin.
		return sweepNow, nil
	case unused:
		return sweepNever, nil
	case preview.Damage == nil:
		return sweepLater, nil
	}
	due, err := horizonAdvances(ctx, snap, request.retentionWindow)
	if due || err != nil {
		return nowIf(due, err)
	}
	return sweepLater, preview.Damage
}

// storesOnlyHistory reports whether all of a repository's immutable keys are retained manifests and their values. That
// is the usual case, and takes one listing where a dry run takes six.
func (u *Upkeep) storesOnlyHistory(ctx context.Context, snap *snapshot.Snapshot) (bool, error) {
	if snap.Seq == 0 {
		return false, nil
	}
	retained, err := readWholeHistory(ctx, snap, io.Discard)
	if err != nil || retained.damage != nil {
		return false, err
	}
	for entry, err := range u.registry.Store.List(ctx, snap.Repo.Prefix()) {
		if err != nil || !retained.Has(summary.HashOf(entry.Key)) {
			return false, err
		}
	}
	return true, nil
}

func horizonAdvances(ctx context.Context, s *snapshot.Snapshot, window retentionWindow) (bool, error) {
	horizon, err := chooseHorizon(ctx, s, window)
	return horizon > s.Horizon, err
}

// isIdle reports whether s retains nothing but its last sweep and the change before that.
func isIdle(s *snapshot.Snapshot) bool { return s.Horizon+1 >= s.Seq && s.HasAction(manifest.Sweep) }
