// Package uptime defines the record of when any node was patrolling.
//
// The patrol measures the retention period in uptime, and not by the wall clock. A clock that jumps ahead looks
// just like a server that was off. Either leaves a gap between two spans, of which at most one patrol period
// counts. So no jump of the clock expires the history, and a store that was restored from an old backup keeps its
// history for a whole retention period.
package uptime

import (
	"math"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

const maxSpans = 256

// Spans lists the spans of time during which any node was patrolling, oldest first.
type Spans []span

type span struct {
	From manifest.Time `json:"from"`
	To   manifest.Time `json:"to"`
}

// Extend returns the spans with the time up to now added. It adds no more than maxElapsed.
func (spans Spans) Extend(now manifest.Time, maxElapsed time.Duration) Spans {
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

// Cutoff returns the time at which the last period of uptime began, or math.MinInt64 if there was less uptime.
func (spans Spans) Cutoff(period time.Duration) manifest.Time {
	remaining := manifest.Time(period.Milliseconds())
	for _, s := range slices.Backward(spans) {
		if remaining <= s.To-s.From {
			return s.To - remaining
		}
		remaining -= s.To - s.From
	}
	return math.MinInt64
}
