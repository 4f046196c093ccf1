package uptime

import (
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

func TestUptimeStaysSmallAndErrsTowardKeepingHistory(t *testing.T) {
	const starts, hour = 2 * maxSpans, manifest.Time(time.Hour / time.Millisecond)
	var spans Spans
	for day := range manifest.Time(starts) {
		spans = spans.Extend(day*24*hour+hour, time.Hour)
	}
	if len(spans) != maxSpans {
		t.Fatalf("there are %d spans, want %d", len(spans), maxSpans)
	}
	for hours := 1; hours <= starts; hours++ {
		got := spans.Cutoff(time.Duration(hours) * time.Hour)
		exact := manifest.Time(starts-hours) * 24 * hour
		if got > exact || got < 0 || hours < maxSpans && got != exact {
			t.Fatalf("%d hours were served since %d, but the cutoff is %d", hours, exact, got)
		}
	}
}
