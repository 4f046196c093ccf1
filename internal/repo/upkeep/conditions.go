package upkeep

import (
	"cmp"
	"context"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/uptime"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// conditions are what a node finds out before it patrols.
type conditions struct {
	// at is when they were read.
	at     time.Time
	retain Retention
	uptime uptime.Spans
	// storeAhead is how far the store's clock is ahead of the node's.
	storeAhead time.Duration
	// paused says why the node must not sweep, if so.
	paused error
}

// readConditions also records the node's uptime, unless the node cannot sweep.
func (u *Upkeep) readConditions(ctx context.Context) conditions {
	now := conditions{at: time.Now()}
	var retentionErr, clockErr error
	now.retain, retentionErr = u.Retention(ctx)
	now.storeAhead, clockErr = u.checkClock(ctx)
	now.paused = cmp.Or(retentionErr, clockErr)
	if now.paused == nil {
		now.uptime, now.paused = u.recordUptime(ctx, now.retain)
	}
	u.warnIfPaused(ctx, now.paused)
	return now
}

func (u *Upkeep) warnIfPaused(ctx context.Context, cause error) {
	if cause != nil && ctx.Err() == nil {
		u.log.Warn("this node does not sweep by itself", "error", damage.Advise(cause, ""))
	}
}

func (c conditions) storeNow() time.Time { return time.Now().Add(c.storeAhead) }

// sweepParams returns the parameters of the patrol's sweeps. If those are paused, no sweep is ever due.
func (c conditions) sweepParams(paused bool) sweepParams {
	if paused {
		return SweepRequest{Retain: Forever}.byWallClock()
	}
	window := retentionWindow{c.retain, c.uptime.Cutoff(time.Duration(c.retain))}
	return sweepParams{SweepRequest: SweepRequest{Retain: c.retain}, retentionWindow: window, patrol: true}
}
