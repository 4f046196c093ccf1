package stock

import (
	"io"
	"sync"
	"time"
)

// watchdog raises an alarm when a process has written nothing for some time. Use of the processor
// does not count as progress, because git can walk a few repeated trees for days.
type watchdog struct {
	timeout time.Duration
	timer   *time.Timer
	// writing is held during each write.
	writing sync.Mutex
}

func newWatchdog(timeout time.Duration, alarm func()) *watchdog {
	return &watchdog{timeout: timeout, timer: time.AfterFunc(timeout, alarm)}
}

// stop turns the watchdog off. It must be called after the last write.
func (d *watchdog) stop() { d.timer.Stop() }

// watch wraps w so that the timer pauses during each write and restarts after it. The writers of one
// watchdog write one at a time.
func (d *watchdog) watch(w io.Writer) io.Writer {
	if w == nil {
		return nil
	}
	return watchedWriter{d, w}
}

type watchedWriter struct {
	watchdog *watchdog
	w        io.Writer
}

func (w watchedWriter) Write(p []byte) (int, error) {
	d := w.watchdog
	d.writing.Lock()
	defer d.writing.Unlock()
	d.timer.Stop()
	defer d.timer.Reset(d.timeout)
	return w.w.Write(p)
}
