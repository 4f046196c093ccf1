package upkeep

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const (
	maxSpans = 256
	// MaxSkew is the largest difference between a node's clock and the store's at which the node still expires
	// history. It is a third of what Amazon S3 and MinIO allow before they refuse a request.
	MaxSkew = 5 * time.Minute
)

// uptime lists the spans of time during which any node was patrolling, oldest first.
//
// The patrol measures the retention period in uptime, and not by the wall clock. A clock that jumps ahead looks
// just like a server that was off. Either leaves a gap between two spans, of which at most one patrol period
// counts. So no jump of the clock expires the history, and a store that was restored from an old backup keeps its
// history for a whole retention period.
type uptime []span

type span struct {
	From manifest.Time `json:"from"`
	To   manifest.Time `json:"to"`
}

// extend returns the spans with the time up to now added. It adds no more than maxElapsed.
func (spans uptime) extend(now manifest.Time, maxElapsed time.Duration) uptime {
	spans = slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return s.From > now })
	from := now - manifest.Time(maxElapsed.Milliseconds())
	if last := len(spans) - 1; last >= 0 && spans[last].To >= from {
		spans[last].To = now
		return spans
	}
	spans = append(spans, span{from, now})
	if len(spans) > maxSpans {
		// Join the two oldest spans, keeping their total length. That errs toward keeping history.
		spans[0].To += spans[1].To - spans[1].From
		spans = slices.Delete(spans, 1, 2)
	}
	return spans
}

// window returns the retention window that covers the last retention period of uptime.
func (spans uptime) window(retain Retention) retentionWindow {
	remaining := manifest.Time(time.Duration(retain).Milliseconds())
	for _, s := range slices.Backward(spans) {
		if remaining <= s.To-s.From {
			return retentionWindow{retain, s.To - remaining}
		}
		remaining -= s.To - s.From
	}
	return retentionWindow{retain, math.MinInt64}
}

// recordUptime adds the time since this node's last call to the stored uptime, and returns that.
func (u *Upkeep) recordUptime(ctx context.Context, retain Retention) (uptime, error) {
	now := time.Now()
	maxElapsed := now.Sub(*u.uptimeRecorded.Load()) + retain.patrolPeriod() // Sub uses the monotonic clock, which does not jump.
	// Resetting a damaged record is safe, since that only keeps history for longer.
	spans, err := record.UpdateOrReset(store.Urgently(ctx), u.registry.Store, keys.PatrolClock, func(spans *uptime) bool {
		*spans = spans.extend(manifest.At(now), maxElapsed)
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
