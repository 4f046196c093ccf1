package bench

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

// A node counts as quiet once it has asked the bucket for no part of a repository for this long.
const quietTime = 500 * time.Millisecond

// traffic is what a node asked of the bucket.
type traffic struct {
	requests int64
	// bytes counts all that was read. packBytes and indexBytes are parts of it.
	bytes, packBytes, indexBytes int64
}

// meter counts the traffic through a proxy.
type meter struct {
	mu      sync.Mutex
	counted traffic
	// running counts the requests for parts of a repository, and lastEnd is when one last ended. Other
	// requests do not delay settle, since a node polls some settings for as long as it runs.
	running int
	lastEnd time.Time
}

// count is an s3test.Fault that changes nothing.
func (m *meter) count(w http.ResponseWriter, r *http.Request, next http.Handler) {
	m.update(func() { m.counted.requests++ })
	if strings.Contains(r.URL.Path, "/repos/") {
		m.update(func() { m.running++ })
		defer m.update(func() {
			m.running--
			m.lastEnd = time.Now()
		})
	}
	next.ServeHTTP(meteredWriter{w, m, r.URL.Path}, r)
}

func (m *meter) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// settle waits until the node is quiet, and returns the traffic since the last call.
func (m *meter) settle() (counted traffic) {
	for quiet := false; !quiet; {
		time.Sleep(quietTime)
		m.update(func() {
			quiet = m.running == 0 && time.Since(m.lastEnd) >= quietTime
			if quiet {
				counted, m.counted = m.counted, traffic{}
			}
		})
	}
	return counted
}

type meteredWriter struct {
	http.ResponseWriter
	meter *meter
	path  string
}

func (w meteredWriter) Write(data []byte) (int, error) {
	n, err := w.ResponseWriter.Write(data)
	w.meter.update(func() {
		counted := &w.meter.counted
		counted.bytes += int64(n)
		switch {
		case strings.Contains(w.path, "/packs/"):
			counted.packBytes += int64(n)
		case strings.Contains(w.path, "/indexes/"):
			counted.indexBytes += int64(n)
		}
	})
	return n, err
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.2f MiB", float64(bytes)/(1<<20)) }
