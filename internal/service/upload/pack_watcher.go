package upload

import (
	"bytes"

	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/base/trace"
)

// packStart is the signature of a pack and its version. Nothing that comes before the pack has a NUL byte.
const packStart = "PACK\x00\x00\x00\x02"

// packWatcher notes in a request's trace that the answer to a fetch has a pack. Only the bytes can show that, since the
// answer may come from the cache, or have been produced for another request.
type packWatcher struct {
	keepalive.Flusher
	request *trace.Request
	found   bool
	// tail is the end of the earlier writes, in case packStart is split between two.
	tail []byte
}

func (w *packWatcher) Write(p []byte) (int, error) {
	if !w.found {
		w.tail = append(w.tail, p[:min(len(p), len(packStart))]...)
		w.found = bytes.Contains(w.tail, []byte(packStart)) || bytes.Contains(p, []byte(packStart))
		if len(p) > len(packStart) {
			w.tail = append(w.tail[:0], p[len(p)-len(packStart):]...)
		}
		w.tail = w.tail[max(len(w.tail)-len(packStart), 0):]
		if w.found {
			w.request.SetContent(trace.Pack)
		}
	}
	return w.Flusher.Write(p)
}
