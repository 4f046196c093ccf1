package push

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
)

const (
	// maxLosses is how often a landing may lose its branch to other changes, and maxWait is how long it may wait
	// for lanes and reservations in all. It is then refused with errBusy.
	maxLosses = 8
	maxWait   = 2 * time.Minute

	// A reservation lasts for twice as long as its landing's last attempt took, within these bounds.
	minReservation = 2 * time.Second
	maxReservation = time.Minute
	// These bound what reservations add to a manifest. A landing with more paths reserves the whole branch.
	maxReservations  = 16
	maxReservedPaths = 4
)

var errBusy = fault.New(fault.Busy, "the branch is too busy: other changes kept getting ahead of this one: try again")

// contention is how a landing has fared against other changes to its branch.
//
// A landing that the publisher cannot redo has lost a race. If it needs git, or loses again, it waits in a lane, which
// orders it among this node's landings. If it loses there too, it publishes a reservation, for which the landings of all nodes wait.
// Correctness depends on neither.
type contention struct {
	losses int
	// contested are the files that the landing needs to stay as they are. If there are none, it needs the whole branch to.
	contested []string
	lane      *lane // Nil until the landing holds a lane.
	// holder is the id under which the landing reserves, and reserved says that a reservation may be standing.
	holder   string
	reserved bool
	// awaited is another landing's reservation that is in the way.
	awaited manifest.Reservation
	// attemptBegan is when the present attempt began, and waitUntil is when the landing stops waiting.
	attemptBegan, waitUntil time.Time
}

func (p *push) loseRace() error { return &outdated{error: errBusy, restartAt: prepareAgain} }

// afterLoss prepares the next attempt of a landing that lost a race.
func (p *push) afterLoss(ctx context.Context) error {
	p.losses++
	switch {
	case p.lane != nil:
		return p.reserve(ctx, 2*time.Since(p.attemptBegan))
	case p.losses > 1:
		// It needs no git, but the publisher cannot redo it, perhaps because it has too much to read.
		return p.waitAtMost(ctx, p.enterLane)
	}
	return nil // If it now needs git, it will join the lane of that file.
}

// isInForce reports whether a reservation counts now. One from a clock that is far ahead does not.
func isInForce(r manifest.Reservation) bool {
	left := time.Until(r.Until.UTC())
	return left > 0 && left <= 2*maxReservation
}

// yieldToReservations makes a landing wait, if another has reserved what it changes.
func (p *push) yieldToReservations(reservations []manifest.Reservation, changes changeFinder) error {
	for _, r := range reservations {
		if r.Ref != p.landing.Target || !isInForce(r) {
			continue
		}
		if r.Holder == p.holder {
			return nil // This is the landing's own. No earlier one is in its way, and the later ones wait for it.
		}
		changed, err := changes.among(r.Paths)
		if err != nil {
			return err
		}
		if len(r.Paths) == 0 || len(changed) > 0 {
			p.awaited = r
			return &outdated{error: errBusy, restartAt: awaitReservation}
		}
	}
	return nil
}

// awaitReservation waits until the awaited reservation has been used or has expired.
func (p *push) awaitReservation(ctx context.Context) error {
	pauses := backoff.Policy{First: 2 * time.Millisecond, Longest: 50 * time.Millisecond}
	for polls := 1; ; polls++ {
		if err := backoff.Sleep(ctx, pauses.Pause(polls)); err != nil {
			return err
		}
		latest, err := p.repo.Latest(ctx)
		if err != nil {
			return err
		}
		stands := slices.ContainsFunc(latest.Reservations, func(r manifest.Reservation) bool { return r.Holder == p.awaited.Holder })
		if !stands || !isInForce(p.awaited) {
			return nil
		}
	}
}

// reserve publishes a reservation of what the landing contests. It goes to the end of the list, and so yields to
// any that are there.
func (p *push) reserve(ctx context.Context, duration time.Duration) error {
	if p.holder == "" {
		p.holder = rand.Text()[:10]
	}
	wanted := manifest.Reservation{Ref: p.landing.Target, Holder: p.holder}
	if len(p.contested) <= maxReservedPaths && !p.request.HasProgram && p.losses < maxLosses/2 {
		wanted.Paths = p.contested
	}
	p.reserved = true
	return p.changeReservations(ctx, func(others []manifest.Reservation) []manifest.Reservation {
		if len(others) >= maxReservations {
			return others
		}
		wanted.Until = manifest.At(time.Now().Add(min(max(duration, minReservation), maxReservation)))
		return append(others, wanted)
	})
}

// changeReservations replaces the reservations by the result of change, which is given those of the other landings.
func (p *push) changeReservations(ctx context.Context, change func(others []manifest.Reservation) []manifest.Reservation) error {
	_, err := p.repo.Publish(ctx, publish.Change{Apply: func(_ context.Context, draft *publish.Draft) error {
		changed := change(p.othersReservations(draft))
		if draft.Base.Live() && (len(changed) > 0 || len(draft.Reservations) > 0) {
			draft.Reservations = changed
			draft.Commit(manifest.Transaction{Action: manifest.Reserve})
		}
		return nil
	}})
	if errors.Is(err, publish.ErrOutcomeUnknown) {
		return nil // Only the reservation's outcome is unknown. The landing can go on without one.
	}
	return err
}

// othersReservations returns a draft's reservations without this landing's, and without those that have expired.
func (p *push) othersReservations(draft *publish.Draft) []manifest.Reservation {
	return slices.DeleteFunc(slices.Clone(draft.Reservations), func(r manifest.Reservation) bool {
		return r.Holder == p.holder || !isInForce(r)
	})
}

// stopContending gives up the landing's lane, and a reservation that it did not use.
func (p *push) stopContending(ctx context.Context) {
	if p.lane != nil {
		p.pusher.lanes.leave(*p.lane)
	}
	if p.reserved {
		// If this fails, the reservation expires.
		_ = p.changeReservations(context.WithoutCancel(ctx), func(others []manifest.Reservation) []manifest.Reservation { return others })
	}
}
