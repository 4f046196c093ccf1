package upkeep

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/backoff"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/publish"
	"github.com/refkeeper/refkeeper/internal/snapshot"
)

// A repository is swept at most once a period: a quarter of the retention period,
// within these bounds.
const (
	minPeriod = 2 * time.Second
	maxPeriod = 6 * time.Hour
	// maxSleep is how soon a node makes its first round, or notices a new setting.
	maxSleep = 5 * time.Minute
)

func (r Retention) period() time.Duration {
	return min(max(time.Duration(r)/4, minPeriod), maxPeriod)
}

// Patrol starts to visit all repositories once a period, one at a time, to sweep
// them and to start the upkeep that a node left undone when it died.
func (u *Upkeep) Patrol(all func(context.Context) iter.Seq2[manifest.RepoID, error]) {
	u.background.Go(func() {
		var last time.Time
		for started := false; u.ctx.Err() == nil; started = true {
			retain, err := u.Retention(u.ctx)
			u.report(job{kind: "read the retention period"}, err)
			if started && err == nil && time.Since(last) >= retain.period() {
				last = time.Now()
				u.round(all(u.ctx), retain)
			}
			pause := min(retain.period(), maxSleep)
			_ = backoff.Sleep(u.ctx, pause/2+rand.N(pause/2)) // The loop's condition sees to it.
		}
	})
}

func (u *Upkeep) round(all iter.Seq2[manifest.RepoID, error], retain Retention) {
	for id, err := range all {
		if err == nil {
			err = u.heavy.Do(u.ctx, func() error { return u.visit(u.ctx, u.registry.Repo(id), retain) })
		}
		if u.report(job{id, "patrol"}, err); u.ctx.Err() != nil {
			return
		}
	}
}

func (u *Upkeep) visit(ctx context.Context, r *publish.Repo, retain Retention) error {
	s, err := r.Latest(ctx)
	if err != nil {
		return err
	}
	u.Grown(r, s)
	due, err := u.sweepDue(ctx, r, s, retain)
	if !due || err != nil {
		return overtakenBySweep(ctx, r, s, err)
	}
	swept, err := u.sweep(ctx, r, s, Sweep{Retain: retain})
	if err == nil {
		u.log.Info("swept", "repository", r.ID.String(), "name", s.Name, "keys", swept.Keys, "bytes", swept.Bytes)
	}
	return err
}

// sweepDue spares an idle repository an endless row of sweeps, each of which
// would free only the manifest of the last.
func (u *Upkeep) sweepDue(ctx context.Context, r *publish.Repo, s *snapshot.Snapshot, retain Retention) (bool, error) {
	switch {
	case retain == Forever || time.Since(s.Swept.UTC()) < retain.period():
		return false, nil
	case s.Deleted() && !s.Tombstone.Emptied && retain.expired(s.Tombstone.Time):
		return true, nil
	case s.Seq == 0 || settled(s):
		// There is next to nothing to mark, so look for failed uploads and released pins.
		swept, err := u.sweep(ctx, r, s, Sweep{Retain: Forever, DryRun: true})
		manifests := int64(swept.Horizon - max(s.Horizon, 1))
		return swept.Keys > manifests, err
	}
	horizon, err := chooseHorizon(ctx, s, retain)
	return horizon > s.Horizon, err
}

// settled reports whether all that s retains is a sweep and the state that it found.
func settled(s *snapshot.Snapshot) bool {
	return s.Horizon+1 >= s.Seq && slices.ContainsFunc(s.Transactions, func(t manifest.Transaction) bool { return t.Action == manifest.Sweep })
}
