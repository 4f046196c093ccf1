package upkeep

import (
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/summary"
)

func hasFutureTime(m *manifest.Manifest) bool {
	return m.Time.InFuture() || m.Swept.InFuture() || m.Tombstone.Time.InFuture()
}

// resetFutureTimes replaces the times that a clock far ahead has left in state. Otherwise every later manifest would
// inherit such a time, and none would expire before that time came.
func resetFutureTimes(state *manifest.Manifest) {
	now := manifest.At(time.Now())
	if state.Time.InFuture() {
		state.Time = now
	}
	if state.Tombstone.Time.InFuture() {
		state.Tombstone.Time = now
	}
}

// widenForResetTimes widens the window of a sweep that uses the wall clock. A node whose clock was behind may have
// called resetFutureTimes on a correct time, and so made recent changes look old. While the original time is
// within the retention period, the cutoff stays before the time that replaced it.
func widenForResetTimes(window retentionWindow, resets []summary.Reset) retentionWindow {
	widened := window
	for _, reset := range resets {
		if !reset.From.InFuture() && !window.expired(reset.From) {
			widened.cutoff = min(widened.cutoff, reset.To-1)
		}
	}
	return widened
}
