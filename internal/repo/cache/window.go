package cache

import (
	"errors"
	"sync"
	"time"
)

const (
	// windowSize is how far a producer may be ahead of its readers while its output is not stored.
	windowSize = 512 << 10

	// A response that is not to be kept needs no file while its reader keeps up. In total, its producer waits
	// for the reader for at most baseWait, plus waitPerMiB for each MiB that it has written. No single wait is
	// longer than maxSingleWait.
	baseWait      = 50 * time.Millisecond
	waitPerMiB    = 10 * time.Millisecond
	maxSingleWait = time.Second

	// If the disk has no room, a producer holds its slot and its memory while it waits for its readers. At
	// most maxSlowStreams may wait indefinitely. Any other fails after waiting for maxReaderWait in total.
	maxSlowStreams = 4
	maxReaderWait  = 10 * time.Second
)

// ErrTooSlow ends a response that could be neither stored nor sent.
var ErrTooSlow = errors.New("the server has no disk space to hold this answer for a slow reader: try again later")

// window is a ring buffer. Byte i of a stream is at index i % windowSize.
type window [windowSize]byte

var windows = sync.Pool{New: func() any { return new(window) }}

func (w *window) put(offset int64, p []byte) {
	n := copy(w[offset%windowSize:], p)
	copy(w[:], p[n:])
}

// from returns up to size bytes from offset on. It stops at the end of the ring.
func (w *window) from(offset, size int64) []byte {
	start := offset % windowSize
	return w[start:min(start+size, windowSize)]
}

// appendToWindow requires that the window has room for p. The window forgets what has been read, so the
// stream takes no new readers from then on.
func (s *stream) appendToWindow(p []byte) {
	if s.window == nil {
		s.window = windows.Get().(*window)
		s.retired = true
		s.owner.askedOnce.Put(s.key, struct{}{})
	}
	s.window.put(s.size, p)
}

// hasRoom reports whether size more bytes in the window would overwrite nothing that a reader still needs.
func (s *stream) hasRoom(size int) bool {
	for r := range s.readers {
		if s.size+int64(size)-r.offset > windowSize {
			return false
		}
	}
	return true
}

// awaitRoom waits until hasRoom, and reports whether that came true. It gives up if the stream fails, or once
// the producer has waited for limit in total.
func (s *stream) awaitRoom(size int, limit time.Duration) bool {
	if s.hasRoom(size) {
		return true
	}
	began := time.Now()
	remaining := limit - s.waited
	defer time.AfterFunc(remaining, s.wake).Stop()
	for s.err == nil && !s.hasRoom(size) && time.Since(began) < remaining {
		s.changed.Wait()
	}
	s.waited += time.Since(began)
	return s.hasRoom(size)
}

// readerKeepsUp waits briefly for room in the window, and reports whether there is any.
func (s *stream) readerKeepsUp(size int) bool {
	limit := baseWait + time.Duration(s.size>>20)*waitPerMiB
	return s.awaitRoom(size, min(limit, s.waited+maxSingleWait))
}

// awaitSlowReaders waits for room in the window of a stream that the disk cannot take. If there is none in
// the end, the stream has failed.
func (s *stream) awaitSlowReaders(size int) {
	if !s.diskIsFull {
		s.diskIsFull = true
		s.retired = true
		s.waited = 0
	}
	if s.releaseSlowSlot == nil {
		s.releaseSlowSlot, _ = s.owner.slowReaderSlots.TryEnter(s.chargedTo) // It stays nil if no slot is available.
	}
	for s.releaseSlowSlot != nil && s.err == nil && !s.hasRoom(size) {
		s.changed.Wait()
	}
	if !s.awaitRoom(size, maxReaderWait) && s.err == nil {
		s.err = ErrTooSlow
		s.stop()
		s.changed.Broadcast()
	}
}
