package cli

import (
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/units"
)

// parseTime parses a time, which is local unless it has a zone, or an age. wholeSeconds says that
// it is a time of day with seconds and no fraction, as the log prints it.
func parseTime(text string, now time.Time) (at time.Time, wholeSeconds, ok bool) {
	text = strings.TrimSpace(text)
	var ago units.Duration
	if ago.Set(strings.TrimSuffix(text, "ago")) == nil {
		return now.Add(-time.Duration(ago)), false, true
	}
	stamp := strings.ReplaceAll(strings.Replace(strings.ToUpper(text), " ", "T", 1), " ", "")
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, zone := range []string{"Z07:00", "Z0700", ""} {
			if at, err := time.ParseInLocation(time.DateOnly+clock+zone, stamp, now.Location()); err == nil {
				return at, clock == "T15:04:05" && !strings.Contains(stamp, "."), true
			}
		}
	}
	return time.Time{}, false, false
}
