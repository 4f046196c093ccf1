package upkeep

import (
	"context"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/uptime"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// MaxSkew is the largest difference between a node's clock and the store's at which the node still expires
// history. It is a third of what Amazon S3 and MinIO allow before they refuse a request.
const MaxSkew = 5 * time.Minute

// recordUptime adds the time since this node's last call to the stored uptime, and returns that.
func (u *Upkeep) recordUptime(ctx context.Context, retain Retention) (uptime.Spans, error) {
	now := time.Now()
	maxElapsed := now.Sub(*u.uptimeRecorded.Load()) + retain.patrolPeriod() // Sub uses the monotonic clock, which does not jump.
	// Resetting a damaged record is safe, since that only keeps history for longer.
	spans, err := record.UpdateOrReset(store.Urgently(ctx), u.registry.Store, keys.PatrolClock, func(spans *uptime.Spans) bool {
		*spans = spans.Extend(manifest.At(now), maxElapsed)
		return true
	})
	if err == nil {
		u.uptimeRecorded.Store(&now)
	}
	return spans, err
}

// checkClock fails if this machine's clock is far from the store's. Even then it returns how far the store's clock
// is ahead, unless it could not read that clock.
func (u *Upkeep) checkClock(ctx context.Context) (storeAhead time.Duration, err error) {
	before := time.Now()
	storeTime, err := u.registry.Store.Now(ctx)
	if err != nil {
		return 0, err
	}
	storeAhead = time.Until(storeTime)
	if ahead := before.Sub(storeTime); ahead > MaxSkew {
		return storeAhead, fault.Errorf(fault.Conflict, "the node's clock must be set: it is %s ahead of the bucket's", ahead.Round(time.Second))
	}
	if storeAhead > MaxSkew {
		return storeAhead, fault.Errorf(fault.Conflict, "the node's clock must be set: it is %s behind the bucket's", storeAhead.Round(time.Second))
	}
	return storeAhead, nil
}
