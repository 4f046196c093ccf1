package upkeep

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/summary"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

var errUnreadDamaged = errors.New("a manifest that the sweep did not read is missing, or has changed its size")

// sweepPlan divides a repository's keys into those to delete and those to keep.
type sweepPlan struct {
	marks   *markSet
	garbage []store.Entry
	// summaries are those of earlier sweeps that are still of use, until this sweep has stored its own.
	summaries []string
}

// planSweep finds the garbage. If it notices damage to a manifest that it knows only from a summary, it starts over
// without the summary, and so treats that damage like any other.
func (u *Upkeep) planSweep(ctx context.Context, repo *publish.Repo, snap *snapshot.Snapshot, request sweepParams) (*sweepPlan, error) {
	retained, err := u.readHistory(ctx, snap, request.history, request.progress())
	if err != nil {
		return nil, err
	}
	plan, err := u.planWith(ctx, repo, snap, retained, request)
	if !errors.Is(err, errUnreadDamaged) {
		return plan, err
	}
	retained, err = readWholeHistory(ctx, snap, request.progress())
	if err != nil {
		return nil, err
	}
	return u.planWith(ctx, repo, snap, retained, request)
}

func (u *Upkeep) planWith(ctx context.Context, repo *publish.Repo, snap *snapshot.Snapshot, retained *history, request sweepParams) (*sweepPlan, error) {
	marks, err := u.mark(ctx, repo, snap, retained, request)
	if err != nil {
		return nil, err
	}
	plan := &sweepPlan{marks: marks}
	var confirmed uint64
	for entry, err := range u.registry.Store.List(ctx, snap.Repo.Prefix()) {
		if err != nil {
			return nil, err
		}
		hash := summary.HashOf(entry.Key)
		if retained.noteListed(hash, entry.Size) {
			confirmed++
		}
		head, isSummary := summary.HeadOf(snap.Repo, entry.Key)
		switch {
		case isSummary && head < snap.Horizon, marks.isGarbage(entry.Key, hash, snap.Epoch):
			plan.garbage = append(plan.garbage, entry)
		case isSummary && head < snap.Seq:
			plan.summaries = append(plan.summaries, entry.Key)
		}
	}
	if confirmed < retained.countUnread() {
		return nil, errUnreadDamaged
	}
	return plan, nil
}

// result returns what the sweep frees if it is carried out.
func (p *sweepPlan) result(horizon uint64) SweepResult {
	swept := SweepResult{Keys: int64(len(p.garbage)), Horizon: horizon, Pins: max(p.marks.pins.count, p.marks.lfs.Holders), Damage: p.marks.damage}
	for _, entry := range p.garbage {
		swept.Bytes += entry.Size
	}
	return swept
}

// deleteGarbage returns the bytes that it has freed, even if it fails.
func (u *Upkeep) deleteGarbage(ctx context.Context, plan *sweepPlan, request Request) (int64, error) {
	var freed atomic.Int64
	for first := 0; first < len(plan.garbage); first += progressEvery {
		if first > 0 {
			fmt.Fprintf(request.progress(), "Deleting: %d keys\r", first)
		}
		batch := plan.garbage[first:min(first+progressEvery, len(plan.garbage))]
		err := parallel.Each(ctx, store.Parallel, batch, func(ctx context.Context, entry store.Entry) error {
			err := u.registry.Store.Delete(ctx, entry.Key)
			if err == nil {
				freed.Add(entry.Size)
			}
			return err
		})
		if err != nil {
			return freed.Load(), err
		}
	}
	return freed.Load(), nil
}
