package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// SweepRequest is a request to delete what a repository no longer needs.
type SweepRequest struct {
	Request
	Retain Retention
	// DryRun only counts.
	DryRun bool
}

// sweepParams is a request to sweep, with the retention window that it is to use.
type sweepParams struct {
	SweepRequest
	retentionWindow
	// patrol is set for a sweep by the patrol, which has just checked the node's clock.
	patrol bool
	// history, if it is set, was read before the sweep began.
	history *history
}

func (request SweepRequest) byWallClock() sweepParams {
	return sweepParams{SweepRequest: request, retentionWindow: request.Retain.byWallClock()}
}

// SweepResult is what a sweep freed, or what a dry run would free.
type SweepResult struct {
	Keys, Bytes int64
	// Horizon is the oldest manifest that is left.
	Horizon uint64
	// Pins counts the forks whose pins or holds kept data from being deleted.
	Pins int
	// Emptied counts the deleted repositories that can no longer be brought back.
	Emptied int
	// Damage is set if a retained or pinned manifest could not be read. Every key that it may name was kept.
	Damage error
}

// Sweep deletes the values that a repository no longer needs. Its safety depends on no clock and no lock.
//
// It first publishes a new epoch. A new manifest refers only to values that were stored in its parent's epoch,
// or that a retained manifest refers to. So from then on, a key of an earlier epoch that no retained or pinned
// manifest refers to will never be used again. Time only decides how much history is retained.
//
// It reads only the manifests that are newer than the summary which the last sweep left: see readHistory.
func (u *Upkeep) Sweep(ctx context.Context, repo *publish.Repo, request SweepRequest) (swept SweepResult, err error) {
	// With any other period, a clock that is ahead would expire history too early.
	if request.Retain != 0 && request.Retain != Forever {
		if _, err := u.checkClock(ctx); err != nil {
			return SweepResult{}, err
		}
	}
	err = u.runRequested(ctx, func() error {
		swept, err = u.sweepLatest(ctx, repo, request.byWallClock())
		return err
	})
	return swept, err
}

func (u *Upkeep) sweepLatest(ctx context.Context, repo *publish.Repo, request sweepParams) (SweepResult, error) {
	snap, err := repo.Latest(ctx)
	if err != nil {
		return SweepResult{}, err
	}
	if snap.Seq == 0 {
		if may, err := u.mayAbandon(ctx, repo.ID, request); !may {
			return SweepResult{}, err
		}
	}
	if !request.DryRun {
		if err := u.addWitnessesIfLacking(ctx, snap); err != nil {
			return SweepResult{}, err
		}
	}
	if request.Retain != 0 && snap.Seq > 0 {
		request.history, err = u.readHistory(ctx, snap, nil, request.progress())
		if err != nil {
			return SweepResult{}, err
		}
		request.retentionWindow = widenForResetTimes(request.retentionWindow, request.history.Resets)
	}
	return u.sweep(ctx, repo, snap, request)
}

func (u *Upkeep) sweep(ctx context.Context, repo *publish.Repo, seen *snapshot.Snapshot, request sweepParams) (swept SweepResult, err error) {
	if !request.DryRun {
		defer func(began time.Time) { u.observe(taskSweep, began, swept.Bytes, err) }(time.Now())
		// If the pointer was set back, the sweep would delete later pushes as failed uploads.
		if _, err := repo.CheckPointer(ctx); err != nil {
			return SweepResult{}, err
		}
		u.beforeSweep(ctx, seen)
	}
	horizon, err := chooseHorizon(ctx, seen, request.retentionWindow)
	if err != nil {
		return SweepResult{}, overtakenBySweep(ctx, repo, seen, err)
	}
	var snap *snapshot.Snapshot
	if request.DryRun {
		snap, err = u.previewSweep(seen, horizon, request.retentionWindow)
	} else {
		snap, err = u.publishSweep(ctx, repo, seen, horizon, request)
	}
	if err != nil {
		return SweepResult{}, err
	}
	plan, err := u.planSweep(ctx, repo, snap, request)
	if err != nil {
		return SweepResult{}, overtakenBySweep(ctx, repo, snap, err)
	}
	swept = plan.result(snap.Horizon)
	if snap.Tombstone.Emptied && !seen.Tombstone.Emptied && seen.Seq > 0 {
		swept.Emptied = 1
	}
	if !request.DryRun {
		swept.Bytes, err = u.carryOut(ctx, repo, snap, plan, request.Request)
	}
	return swept, err
}

// carryOut deletes the garbage, and does what follows from that. It returns the bytes that it has freed.
func (u *Upkeep) carryOut(ctx context.Context, repo *publish.Repo, snap *snapshot.Snapshot, plan *sweepPlan, request Request) (freed int64, err error) {
	// Delete nothing until the pointer is durable. With a ledger tier, it must have reached the bucket.
	if err := u.registry.Store.Flush(ctx); err != nil {
		return 0, err
	}
	freed, err = u.deleteGarbage(ctx, plan, request)
	u.dropSweptAgain(snap)
	if err != nil {
		return freed, err
	}
	// Without a new summary, the next sweep only reads more.
	u.logFailure(jobKey{repo.ID, "store the sweep's summary"}, u.replaceSummaries(ctx, snap, plan.marks.retained, plan.summaries))
	u.afterSweep(ctx, snap)
	if snap.Tombstone.Emptied {
		err = u.LFS.ClearLocks(ctx, snap.Repo)
	}
	if err != nil || plan.marks.needsSource {
		return freed, err
	}
	return freed, releasePin(ctx, repo, snap)
}

// dropSweptAgain repeats what the node did to its caches when it learned of a sweep. A request that began
// before the sweep may have cached a value again, until that was deleted from the store.
func (u *Upkeep) dropSweptAgain(snap *snapshot.Snapshot) {
	if u.registry.OnSweep != nil {
		u.registry.OnSweep(snap)
	}
}

// chooseHorizon returns the number of the manifest that was current when the retention window began.
func chooseHorizon(ctx context.Context, snap *snapshot.Snapshot, window retentionWindow) (uint64, error) {
	if snap.Seq == 0 || window.retain == 0 {
		return snap.Seq, nil
	}
	oldest, err := snap.AsOf(ctx, window.cutoff)
	switch {
	case err == nil:
		return oldest.Seq, nil
	case errors.Is(err, snapshot.ErrNotRetained):
		return snap.Horizon, nil
	case !damage.Is(err):
		return 0, err
	}
	// The search met a damaged manifest, so scan all the manifests that can be read.
	for older, err := range snap.History(ctx, snap.Horizon) {
		if err == nil && window.expired(older.Time) {
			return older.Seq, nil
		}
		if err != nil && !damage.Is(err) {
			return 0, err
		}
	}
	return snap.Horizon, nil
}

// publishSweep publishes the manifest that starts a sweep, with the next epoch and the new horizon.
func (u *Upkeep) publishSweep(ctx context.Context, r *publish.Repo, seen *snapshot.Snapshot, horizon uint64, request sweepParams) (*snapshot.Snapshot, error) {
	return r.Publish(ctx, publish.Change{Alone: true, FreesSpace: true, Apply: func(_ context.Context, draft *publish.Draft) error {
		if request.patrol && draft.Epoch != seen.Epoch {
			return ErrOvertaken // Another node's patrol has started a sweep.
		}
		if draft.NotCreated() {
			abandonCreation(draft)
		}
		if request.patrol {
			resetFutureTimes(&draft.Manifest)
		}
		applySweep(&draft.Manifest, horizon, request.retentionWindow)
		draft.Commit(manifest.Transaction{Action: manifest.Sweep, Actor: request.Actor})
		return nil
	}})
}

// previewSweep returns the snapshot that publishSweep would publish.
func (u *Upkeep) previewSweep(s *snapshot.Snapshot, horizon uint64, window retentionWindow) (*snapshot.Snapshot, error) {
	next := s.Child(s.Link, s.Time)
	applySweep(&next, horizon, window)
	return snapshot.New(u.registry.Blobs, s.Repo, manifest.Link{}, &next)
}

// applySweep raises a manifest's epoch and horizon. It also empties a deleted repository whose retention period is over.
func applySweep(state *manifest.Manifest, horizon uint64, window retentionWindow) {
	state.Epoch++
	state.Swept = state.Time
	state.Horizon = max(state.Horizon, horizon)
	if state.Deleted() && !state.Tombstone.Emptied && window.expired(state.Tombstone.Time) {
		state.Packs, state.Tables, state.Recent = nil, nil, ""
		state.AnnotationTables = nil
		state.RecentAnnotations = ""
		state.Reservations = nil
		state.Repack = manifest.Claim{}
		state.Inheritance = manifest.Blob{}
		state.Tombstone.Emptied = true
		state.Prunes++
	}
	if window.retain == 0 || state.Tombstone.Emptied {
		state.Horizon = state.Seq
	}
}
