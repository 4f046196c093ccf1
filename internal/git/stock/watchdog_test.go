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
		w     io.Writer
		pause time.Duration
		want  bool
	}{
		"steady output": {io.Discard, 59 * time.Second, false},
		"a slow reader": {slowWriter(time.Hour), 59 * time.Second, false},
		"silence":       {io.Discard, 61 * time.Second, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			alarms := make(chan struct{}, 10)
			d := newWatchdog(time.Minute, func() { alarms <- struct{}{} })
			defer d.stop()
			for range 10 {
				time.Sleep(c.pause)
				_, _ = io.WriteString(d.watch(c.w), "x")
			}
			if got := len(alarms) > 0; got != c.want {
				t.Errorf("%s: the alarm went off: %t", name, got)
			}
		})
	}
}
