package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// Hook is told a state of a repository.
type Hook func(context.Context, *snapshot.Snapshot) error

// Hooks let other packages keep their records up to date. A hook may be called twice for the same state, also on
// two nodes at once, and the repository may have changed since that state. Its error is logged, and stops neither
// the other hooks nor a sweep.
type Hooks struct {
	// Visit is called for each repository that the patrol can read, live or deleted, after any sweep. An error
	// keeps the round from being complete.
	Visit []Hook
	// BeforeSweep is called before any sweep that is not a dry run, while the history that it deletes can be read.
	BeforeSweep []Hook
	// AfterSweep is called once such a sweep has deleted its garbage.
	AfterSweep []Hook
	// Expire is called once in a round, on one node, unless sweeps are paused. Cutoff returns the start of the last
	// period of uptime, or of the retention period if that is longer. It is math.MinInt64 if there was less uptime.
	Expire func(ctx context.Context, cutoff func(period time.Duration) manifest.Time) error
	// Cached returns the repositories that have anything in a cache which the registry's OnSweep clears, apart
	// from the caches of package blobs.
	Cached func() []manifest.RepoID
}

func (u *Upkeep) visitHooks(ctx context.Context, snap *snapshot.Snapshot) (err error) {
	for _, hook := range u.Hooks.Visit {
		err = errors.Join(err, hook(ctx, snap))
	}
	return err
}

func (u *Upkeep) beforeSweep(ctx context.Context, snap *snapshot.Snapshot) {
	if snap.Seq == 0 {
		return
	}
	for _, hook := range u.Hooks.BeforeSweep {
		u.logFailure(jobKey{snap.Repo, "prepare for a sweep"}, hook(ctx, snap))
	}
}

func (u *Upkeep) afterSweep(ctx context.Context, snap *snapshot.Snapshot) {
	for _, hook := range u.Hooks.AfterSweep {
		u.logFailure(jobKey{snap.Repo, "record a sweep"}, hook(ctx, snap))
	}
}

func (u *Upkeep) expire(ctx context.Context, now conditions) {
	cutoff := func(period time.Duration) manifest.Time {
		return now.uptime.Cutoff(max(period, time.Duration(now.retain)))
	}
	if u.Hooks.Expire != nil {
		u.logFailure(jobKey{kind: "expire records"}, u.Hooks.Expire(ctx, cutoff))
	}
}
