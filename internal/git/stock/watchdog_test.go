package stock

import (
	"io"
	"testing"
	"testing/synctest"
	"time"
)

type slowWriter time.Duration

func (s slowWriter) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(s))
	return len(p), nil
}

func TestOnlySilenceSetsTheWatchdogOff(t *testing.T) {
	for name, c := range map[string]struct {
		w    io.Writer
		text string
		want bool
	}{
		"steady output":    {io.Discard, "x", false},
		"a slow reader":    {slowWriter(time.Hour), "x", false},
		"only keep-alives": {io.Discard, keepAlive, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			alarms := make(chan struct{}, 1)
			d := newWatchdog(time.Minute, func() { alarms <- struct{}{} })
			defer d.stop()
			for range 10 {
				time.Sleep(59 * time.Second)
				_, _ = io.WriteString(d.watch(c.w), c.text)
			}
			if got := len(alarms) > 0; got != c.want {
				t.Errorf("%s: the alarm went off: %t", name, got)
			}
		})
	}
}
