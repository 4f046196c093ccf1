package upkeep

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// A repository is swept at most once in a patrol period. That is a quarter of the retention period, between
// minPatrolPeriod and maxPatrolPeriod.
const (
	minPatrolPeriod = 2 * time.Second
	maxPatrolPeriod = 6 * time.Hour
	// maxSleep is the longest that a node waits to make its first round, or to notice a new retention period.
	maxSleep = 5 * time.Minute
)

// indexJob names, in the log, the update of the index of forks.
const indexJob = "index the fork"

func (r Retention) patrolPeriod() time.Duration {
	return min(max(time.Duration(r)/4, minPatrolPeriod), maxPatrolPeriod)
}

// Round is what the patrol found in one visit to all repositories.
type Round struct {
	// Damaged counts the repositories that could not be read, or that have lost their names. The patrol reads no
	// packs, and reads old manifests only to sweep, so "repo check" may find more.
	Damaged int
	// SweepsPaused is set if the patrol swept nothing, because it could not trust the clock, read the retention
	// period, or store its own records.
	SweepsPaused bool
}

// LastRound returns the result of the last round that finished, or the zero Round before that.
func (u *Upkeep) LastRound() Round { return *u.lastRound.Load() }

// StartPatrol starts the background loop that makes a round once in each patrol period.
func (u *Upkeep) StartPatrol() {
	u.background.Go(func() {
		var last time.Time
		for started := false; u.ctx.Err() == nil; started = true {
			u.noticeUpgrade(u.ctx)
			retain, err := u.Retention(u.ctx) // The round reads it again, and reports any error.
			canResume := u.LastRound().SweepsPaused && err == nil && u.checkClock(u.ctx) == nil
			if started && (canResume || time.Since(last) >= retain.patrolPeriod()) {
				began := time.Now()
				_, err := u.PatrolOnce(u.ctx)
				u.logFailure(jobKey{kind: "patrol"}, err)
				if err == nil {
					last = began
				}
			}
			pause := min(retain.patrolPeriod(), maxSleep)
			_ = backoff.Sleep(u.ctx, pause/2+rand.N(pause/2)) // The loop's condition checks the context.
		}
	})
}

// PatrolOnce visits all repositories, one at a time, to sweep them, to report damage, and
// to start the upkeep that a node left undone when it died.
func (u *Upkeep) PatrolOnce(ctx context.Context) (Round, error) {
	u.noticeUpgrade(ctx)
	listing, err := census.Take(ctx, u.registry.Store)
	if err != nil {
		return Round{}, err
	}
	var round Round
	request, err := u.prepareRound(ctx, listing)
	if err != nil && ctx.Err() == nil {
		u.log.Warn("this node does not sweep by itself", "error", damage.Advise(err, ""))
		request = SweepRequest{Retain: Forever}.byWallClock()
		round.SweepsPaused = true
	}
	for _, id := range listing.IDs {
		err := u.heavy.Do(ctx, func() error { return u.patrolRepository(ctx, listing, u.registry.Repo(id), request) })
		switch {
		case ctx.Err() != nil:
			return round, ctx.Err()
		case damage.Is(err) && !errors.Is(err, ErrOvertaken):
			round.Damaged++
			u.log.Error("a repository is damaged", "repository", id.String(), "error", damage.Advise(err, listing.NameOf(id)))
		default:
			u.logFailure(jobKey{id, "patrol"}, err)
		}
	}
	u.lastRound.Store(&round)
	return round, nil
}

// prepareRound returns the parameters of the round's sweeps. It fails if sweeping is not safe.
func (u *Upkeep) prepareRound(ctx context.Context, c *census.Census) (sweepParams, error) {
	if err := u.addWitnesses(store.Urgently(ctx), c); err != nil {
		return sweepParams{}, err
	}
	retain, err := u.Retention(ctx)
	if err != nil {
		return sweepParams{}, err
	}
	if err := u.checkClock(ctx); err != nil {
		return sweepParams{}, err
	}
	window, err := u.recordUptime(ctx, retain)
	return sweepParams{SweepRequest: SweepRequest{Retain: retain}, retentionWindow: window, patrol: true}, err
}

// patrolRepository checks one repository's name and its keys in the index of forks, schedules its other jobs, and
// sweeps it if that is due.
func (u *Upkeep) patrolRepository(ctx context.Context, listing *census.Census, repo *publish.Repo, request sweepParams) error {
	snap, err := repo.Latest(ctx)
	if err != nil {
		return err
	}
	lost, err := listing.HasLostName(ctx, u.registry, snap)
	if lost {
		return fmt.Errorf("%w: %s does not name the repository %s", store.ErrCorrupt, names.Key(snap.Name), snap.Name)
	}
	if err != nil {
		return err
	}
	// Damage to a fork's inheritance is reported, but does not stop its sweep.
	witnessErr := overtakenBySweep(ctx, repo, snap, u.witnessFork(ctx, snap))
	u.logFailure(jobKey{repo.ID, indexJob}, u.forks.Update(ctx, snap))
	u.ScheduleDueJobs(repo, snap)
	if snap.Epoch > 0 {
		u.dropSweptAgain(snap)
	}
	if request.patrol && request.Retain == Forever && hasFutureTime(snap.Manifest) {
		// Reset the future times even though all history is retained, since a requested sweep would go by them.
		_, err := u.publishSweep(ctx, repo, snap, snap.Horizon, request)
		return errors.Join(witnessErr, err)
	}
	due, err := u.sweepDue(ctx, repo, snap, request)
	if !due || err != nil {
		return errors.Join(witnessErr, overtakenBySweep(ctx, repo, snap, err))
	}
	swept, err := u.sweep(ctx, repo, snap, request)
	if err == nil {
		u.log.Info("swept", "repository", repo.ID.String(), "name", snap.Name, "keys", swept.Keys, "bytes", swept.Bytes)
	}
	return errors.Join(witnessErr, swept.Damage, err)
}
