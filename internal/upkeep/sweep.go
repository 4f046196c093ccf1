package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/publish"
	"github.com/refkeeper/refkeeper/internal/snapshot"
)

// Sweep is a request to delete what a repository no longer needs.
type Sweep struct {
	Request
	Retain Retention
	// DryRun only counts.
	DryRun bool
}

// Swept is what a sweep freed, or would.
type Swept struct {
	Keys, Bytes int64
	// Horizon is the oldest manifest that is left.
	Horizon uint64
	// Pins counts the forks that keep older data alive.
	Pins int
	// Emptied counts the deleted repositories that can no longer be brought back.
	Emptied int
}

// Sweep needs no clock to be safe, and no lock.
//
// It first publishes a new epoch. A publisher names only values that it stored
// under its base's epoch, or that a retained manifest names. So once no base has
// an earlier epoch, a key of an earlier epoch that is unmarked now will never be
// named again. Time only chooses how much history is retained.
func (u *Upkeep) Sweep(ctx context.Context, r *publish.Repo, request Sweep) (swept Swept, err error) {
	err = u.asked.Do(ctx, func() error {
		return persist(ctx, func() error {
			s, err := r.Latest(ctx)
			if err == nil {
				swept, err = u.sweep(ctx, r, s, request)
			}
			return err
		})
	})
	return swept, err
}

func (u *Upkeep) sweep(ctx context.Context, r *publish.Repo, seen *snapshot.Snapshot, request Sweep) (swept Swept, err error) {
	if !request.DryRun {
		defer func(began time.Time) { u.observe(taskSweep, began, swept.Bytes, err) }(time.Now())
	}
	horizon, err := chooseHorizon(ctx, seen, request.Retain)
	if err != nil {
		return Swept{}, overtakenBySweep(ctx, r, seen, err)
	}
	var s *snapshot.Snapshot
	if request.DryRun {
		s, err = u.imagine(seen, horizon, request.Retain)
	} else {
		s, err = u.newEpoch(ctx, r, seen, horizon, request)
	}
	if err != nil {
		return Swept{}, err
	}
	m, err := u.mark(ctx, s, request)
	if err != nil {
		return Swept{}, overtakenBySweep(ctx, r, s, err)
	}
	// Nothing is deleted on the word of a pointer that is not yet in its final home.
	if err := u.registry.Store.Flush(ctx); err != nil {
		return Swept{}, err
	}
	swept, err = u.deleteUnmarked(ctx, s, m, request)
	if s.Tombstone.Emptied && !seen.Tombstone.Emptied && seen.Seq > 0 {
		swept.Emptied = 1
	}
	if err == nil && s.Tombstone.Emptied && !request.DryRun {
		err = u.LFS.ClearLocks(ctx, s.Repo)
	}
	if err != nil || request.DryRun || m.needsSource {
		return swept, err
	}
	return swept, releasePin(ctx, r, s)
}

// chooseHorizon returns the manifest that was current when the retention period began.
func chooseHorizon(ctx context.Context, s *snapshot.Snapshot, retain Retention) (uint64, error) {
	if s.Seq == 0 || retain == 0 {
		return s.Seq, nil
	}
	oldest, err := s.AsOf(ctx, retain.cutoff())
	if errors.Is(err, snapshot.ErrNotRetained) {
		return s.Horizon, nil
	}
	if err != nil {
		return 0, err
	}
	return oldest.Seq, nil
}

func (u *Upkeep) newEpoch(ctx context.Context, r *publish.Repo, seen *snapshot.Snapshot, horizon uint64, request Sweep) (*snapshot.Snapshot, error) {
	return r.Publish(ctx, publish.Change{Alone: true, Frees: true, Apply: func(_ context.Context, d *publish.Draft) error {
		if request.Request == (Request{}) && d.Epoch != seen.Epoch {
			return ErrOvertaken // Another node's patrol is at it.
		}
		if d.Unborn() {
			abandon(d)
		}
		advance(&d.Manifest, horizon, request.Retain)
		d.Commit(manifest.Transaction{Action: manifest.Sweep, Actor: request.Actor})
		return nil
	}})
}

// imagine returns the snapshot that newEpoch would publish.
func (u *Upkeep) imagine(s *snapshot.Snapshot, horizon uint64, retain Retention) (*snapshot.Snapshot, error) {
	next := s.Child(s.Link, s.Time)
	advance(&next, horizon, retain)
	return snapshot.New(u.registry.Blobs, s.Repo, manifest.Link{}, &next)
}

// advance makes m a sweep's manifest.
func advance(m *manifest.Manifest, horizon uint64, retain Retention) {
	m.Epoch, m.Swept, m.Horizon = m.Epoch+1, m.Time, max(m.Horizon, horizon)
	if m.Deleted() && !m.Tombstone.Emptied && retain.expired(m.Tombstone.Time) {
		m.Packs, m.Tables, m.Recent, m.Repack = nil, nil, "", manifest.Claim{}
		m.Inheritance, m.Tombstone.Emptied = manifest.Blob{}, true
		m.Prunes++
	}
	if retain == 0 || m.Tombstone.Emptied {
		m.Horizon = m.Seq
	}
}

// abandon makes a tombstone the first manifest of a repository whose creation
// seems to have failed. If it is still under way, it loses the swap and starts
// over under another id.
func abandon(d *publish.Draft) {
	d.Tombstone = manifest.Tombstone{Time: d.Time, Emptied: true}
	d.Commit(manifest.Transaction{Action: manifest.Delete})
}
