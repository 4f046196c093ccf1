package upkeep

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// A repository is swept at most once in a patrol period. That is a quarter of the retention period, between
// minPatrolPeriod and maxPatrolPeriod.
const (
	minPatrolPeriod = 2 * time.Second
	maxPatrolPeriod = 6 * time.Hour
	// maxSleep is the longest that a node waits to join a round, or to notice a new retention period.
	maxSleep = 5 * time.Minute
	// A lease lasts for a patrol period, between minLease and maxLease. That is how long a dead node delays its step.
	minLease = 6 * time.Second
	maxLease = 5 * time.Minute
)

func (r Retention) patrolPeriod() time.Duration {
	return min(max(time.Duration(r)/4, minPatrolPeriod), maxPatrolPeriod)
}

func (r Retention) pollInterval() time.Duration { return min(r.patrolPeriod(), maxSleep) }

func (r Retention) leaseLifetime() time.Duration {
	return min(max(r.patrolPeriod(), minLease), maxLease)
}

// patrol is one node's share in the rounds. Only its own goroutine uses it.
type patrol struct {
	*Upkeep
	node       string
	conditions conditions
	caches     cacheCheck
	// failingSince is when the node began to fail at its share, or zero.
	failingSince time.Time
}

// StartPatrol starts the background loop that joins the other nodes in making a round once in each patrol period.
func (u *Upkeep) StartPatrol() {
	u.background.Go(func() {
		p := &patrol{Upkeep: u, node: rand.Text()[:10], caches: cacheCheck{at: time.Now()}}
		retain, _ := u.Retention(u.ctx) // The node's conditions report any error.
		for {
			pause := retain.pollInterval()
			if u.roundRequested.Sleep(u.ctx, pause/2+mathrand.N(pause/2)) != nil {
				return
			}
			u.noticeUpgrade(u.ctx)
			retain, _ = u.Retention(u.ctx)
			p.poll(u.ctx, retain)
		}
	})
}

// poll does the steps that are to be done now, and what each node must do for itself.
func (p *patrol) poll(ctx context.Context, retain Retention) {
	if p.conditions.paused != nil || p.conditions.retain != retain || time.Since(p.conditions.at) >= retain.patrolPeriod() {
		p.conditions = p.readConditions(ctx)
	}
	if p.conditions.paused != nil { // This is to show even if the schedule cannot be read.
		p.lastRound.Store(&Round{Damaged: p.LastRound().Damaged, SweepsPaused: true})
	}
	state, err := p.work(ctx)
	p.logFailure(jobKey{kind: "patrol"}, err)
	switch {
	case err == nil:
		p.failingSince = time.Time{}
		p.lastRound.Store(&Round{Damaged: state.Last.Damaged, SweepsPaused: state.Last.Paused || p.conditions.paused != nil})
	case p.failingSince.IsZero():
		p.failingSince = time.Now()
	case time.Since(p.failingSince) >= retain.patrolPeriod():
		// A schedule that cannot be used, such as one of a newer release, must not end all upkeep.
		_, err := p.PatrolOnce(ctx)
		p.logFailure(jobKey{kind: "patrol"}, err)
		if err == nil {
			p.failingSince = time.Now()
		}
	}
	p.checkCaches(ctx, state)
}

// work takes and does steps until there is none, and returns the schedule as it then is. It begins one round at most.
func (p *patrol) work(ctx context.Context) (schedule, error) {
	for mayBegin := true; ; mayBegin = false {
		state, err := p.updateSchedule(ctx, func(*schedule) bool { return false })
		if err != nil {
			return schedule{}, err
		}
		preview := state
		preview.Leases = slices.Clone(state.Leases)
		if _, hasWork := preview.take(p.applicant(mayBegin)); !hasWork {
			return state, nil
		}
		p.noticeUpgrade(ctx)
		p.conditions = p.readConditions(ctx)
		var taken step
		var ok bool
		state, err = p.updateSchedule(ctx, func(s *schedule) bool {
			taken, ok = s.take(p.applicant(mayBegin))
			return ok
		})
		if err != nil || !ok {
			return state, err
		}
		if err := p.do(ctx, taken, state.Parts); err != nil {
			p.release(ctx, taken)
			return schedule{}, err
		}
	}
}

func (p *patrol) applicant(mayBegin bool) applicant {
	return applicant{
		node: p.node, now: p.conditions.storeNow(), format: p.registry.Version(), retain: p.conditions.retain,
		paused: p.conditions.paused != nil, mayBegin: mayBegin,
	}
}

// do does a step, and records its result. parts is the number of parts that the last census made.
func (p *patrol) do(ctx context.Context, taken step, parts int) (err error) {
	var found findings
	if taken.number == censusStep {
		found, parts, err = p.doCensus(ctx, taken, parts)
	} else {
		found, err = p.doPart(ctx, taken)
	}
	switch {
	case errors.Is(err, ErrOvertaken):
		return nil
	case errors.Is(err, errPartLost):
		_, abandonErr := p.updateSchedule(ctx, func(s *schedule) bool { return s.abandon(taken) })
		return errors.Join(err, abandonErr)
	case err != nil:
		return err
	}
	_, err = p.updateSchedule(ctx, func(s *schedule) bool { return s.finish(taken, found, parts) })
	return err
}

// doCensus takes the census of a round, and stores its parts.
func (p *patrol) doCensus(ctx context.Context, taken step, previousParts int) (found findings, parts int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := parallel.Start(ctx, func(ctx context.Context) {
		for backoff.Sleep(ctx, p.conditions.retain.leaseLifetime()/3) == nil {
			if !p.renew(ctx, taken) {
				cancel(ErrOvertaken)
			}
		}
	})
	defer stop()
	previous, err := p.loadParts(ctx, previousParts)
	if err != nil {
		return findings{}, 0, cmp.Or(context.Cause(ctx), err)
	}
	entries, found, err := p.takeCensus(ctx, p.conditions, goneEntries(previous, taken.round.Number))
	if err == nil {
		parts, err = p.storeParts(ctx, taken.round.ID, entries)
	}
	return found, parts, cmp.Or(context.Cause(ctx), err)
}

// doPart visits the repositories of one part. It renews the lease only between visits, so that a node which is
// stuck does not hold up the round. It goes on if another node has taken the step over, until one of them finishes.
func (p *patrol) doPart(ctx context.Context, taken step) (findings, error) {
	entries, err := p.loadPart(ctx, taken)
	if err != nil {
		return findings{}, err
	}
	found := findings{Paused: taken.round.Paused || p.conditions.paused != nil}
	request := p.conditions.sweepParams(found.Paused)
	renewed := time.Now()
	for i := range entries {
		if time.Since(renewed) >= p.conditions.retain.leaseLifetime()/3 {
			if !p.renew(ctx, taken) {
				return findings{}, ErrOvertaken
			}
			renewed = time.Now()
		}
		found.add(p.visit(ctx, &entries[i], request))
		if ctx.Err() != nil {
			return findings{}, ctx.Err()
		}
	}
	p.logFailure(jobKey{kind: "patrol"}, p.updatePart(ctx, taken, entries))
	return found, nil
}

// renew extends the lease on a step, and reports false if the step is known to be over.
func (p *patrol) renew(ctx context.Context, taken step) (open bool) {
	_, err := p.updateSchedule(ctx, func(s *schedule) bool {
		open = s.renew(taken, p.conditions.storeNow(), p.conditions.retain.leaseLifetime())
		return open
	})
	return open || err != nil
}

// release lets another node take a step at once. It ignores a failure, since the lease expires anyway.
func (p *patrol) release(ctx context.Context, taken step) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	_, _ = p.updateSchedule(ctx, func(s *schedule) bool { return s.release(taken, p.node) })
}

// updateSchedule resets a damaged schedule, which only makes a round begin early.
func (u *Upkeep) updateSchedule(ctx context.Context, change func(*schedule) bool) (schedule, error) {
	return record.UpdateOrReset(store.Urgently(ctx), u.registry.Store, keys.PatrolSchedule, change)
}
