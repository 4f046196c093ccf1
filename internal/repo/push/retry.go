package push

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
)

// maxTries bounds how often a push is checked, and how often each plan goes to the publisher.
const maxTries = 16

// outdated is the error that makes a push start over: the repository has changed in a way that
// invalidates the result of a step.
type outdated struct {
	// error is what the client is told if the push has started over too often.
	error
	restartAt step
}

func (o *outdated) Unwrap() error { return o.error }

// step is a point from which a push can start over.
type step int

const (
	findRepository step = iota
	followRename
	checkRequest
	storePack
	mergePacks
	// These are only for landings: see type contention. The landing is prepared again after each.
	enterLane
	awaitReservation
	prepareAgain
)

func startOver(restartAt step, reason string) error {
	return &outdated{error: fault.New(fault.Conflict, "refused: "+reason), restartAt: restartAt}
}

func (p *push) mayStartOver(restartAt step) bool {
	switch restartAt {
	case findRepository, followRename, checkRequest:
		return p.rechecks+1 < maxTries
	case storePack, mergePacks:
		return p.plan.submissions < maxTries
	case prepareAgain:
		return p.losses < maxLosses
	}
	return true // Waiting is limited by time.
}

// rewind prepares the next attempt. It keeps the plan where it can, because a check can take long
// and the operator's hook may have side effects.
func (p *push) rewind(ctx context.Context, restartAt step) (err error) {
	switch restartAt {
	case findRepository:
		p.forgetChecks()
		err = p.find(ctx, (*publish.Repo).Latest)
	case followRename:
		p.forgetChecks()
		err = p.findSame(ctx)
	case checkRequest:
		p.forgetChecks()
	case storePack:
		p.checked.stored = nil
	case mergePacks:
		err = p.pusher.Upkeep.MergeBacklog(ctx, p.repo)
	case enterLane:
		p.plan = nil
		err = p.waitAtMost(ctx, p.enterLane)
	case awaitReservation:
		p.plan = nil
		err = p.waitAtMost(ctx, p.awaitReservation)
	case prepareAgain:
		p.plan = nil
		err = p.afterLoss(ctx)
	}
	return err
}

func (p *push) forgetChecks() {
	p.plan = nil
	p.checked = nil
	p.fresh = true
	p.rechecks++
}

// waitAtMost calls wait, and fails with errBusy if the landing's time for waiting runs out.
func (p *push) waitAtMost(ctx context.Context, wait func(context.Context) error) error {
	limited, cancel := context.WithDeadline(ctx, p.waitUntil)
	defer cancel()
	err := wait(limited)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return errBusy
	}
	return err
}
