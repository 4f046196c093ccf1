package cache

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/share"
)

const (
	// headSize is how many of a stream's first bytes stay in memory.
	headSize = 256 << 10
	readSize = 256 << 10
	// spaceCheckInterval is the number of bytes between two checks of the disk's free space.
	spaceCheckInterval = 4 << 20
)

// stream is a sequence of bytes that one producer appends to, and that any number of readers follow.
// Its bytes are in up to four consecutive parts:
//
//  1. The first are in head.
//  2. If the response is not to be kept, the next pass through window for as long as the reader keeps up.
//  3. The next are in file.
//  4. If the disk has no more room, the rest pass through window, and the producer waits for its readers.
type stream struct {
	owner *Responses
	key   Key
	began time.Time
	stop  context.CancelFunc
	// chargedTo is the caller whose shares the stream counts against. It is set before the first
	// write.
	chargedTo share.Caller
	// Only the producer uses these. releaseSlowSlot is nil unless the stream holds one of
	// slowReaderSlots.
	releaseSlowSlot func()
	waited          time.Duration
	// isCheap says that the response is not worth a file in the cache unless it is asked for again.
	isCheap bool
	// diskIsFull says that the file takes no more bytes.
	diskIsFull bool

	mu          sync.Mutex
	changed     sync.Cond
	readers     map[*reader]struct{}
	slotRequest *slotRequest // Nil unless the producer waits for a slot.
	// isRepeated says that the response has been asked for more than once.
	isRepeated bool
	head       []byte
	window     *window
	// file holds fileSize bytes of the stream, from fileStart on.
	file                *os.File
	fileStart, fileSize int64
	size                int64
	// A retired stream takes no new readers, and closes its file when the last has left. done says
	// that the producer has ended.
	retired, done bool
	err           error
}

// Write is called only by the producer.
func (s *stream) Write(p []byte) (written int, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for piece := range slices.Chunk(p, readSize) {
		s.append(piece)
		if s.err != nil {
			return written, s.err
		}
		written += len(piece)
		s.size += int64(len(piece))
		s.changed.Broadcast()
	}
	return written, s.err
}

// append puts p into the part that it belongs to, unless the stream fails.
func (s *stream) append(p []byte) {
	mayAvoidFile := s.isCheap && !s.isRepeated && s.file == nil && !s.diskIsFull
	switch {
	case s.err != nil:
	case s.size == int64(len(s.head)) && len(s.head)+len(p) <= headSize:
		s.appendToHead(p)
	case mayAvoidFile && s.readerKeepsUp(len(p)):
		s.appendToWindow(p)
	case !s.diskIsFull && s.appendToFile(p):
	default:
		s.awaitSlowReaders(len(p))
		if s.err == nil {
			s.appendToWindow(p)
		}
	}
}

func (s *stream) appendToHead(p []byte) {
	if len(s.head)+len(p) > max(cap(s.head), headSize/4) {
		s.head = slices.Grow(s.head, headSize-len(s.head)) // So a long response grows its head only once more.
	}
	s.head = append(s.head, p...)
}

// appendToFile reports false if the disk has no room for p.
func (s *stream) appendToFile(p []byte) bool {
	if !s.writeFile(p) {
		return false
	}
	if s.fileSize == 0 {
		s.fileStart = s.size
	}
	s.fileSize += int64(len(p))
	s.owner.inFlight.add(s.chargedTo, int64(len(p)))
	return true
}

// writeFile releases the stream's mutex while it writes. Setting file without the mutex is safe: readers use it
// only once fileSize is above zero, and free runs only after the producer has ended.
func (s *stream) writeFile(p []byte) (ok bool) {
	s.mu.Unlock()
	defer s.mu.Lock()
	var err error
	if s.file == nil {
		s.file, err = s.owner.disk.TempFile()
		if err != nil {
			return false
		}
	}
	checkDue := s.fileSize == 0 || s.fileSize%spaceCheckInterval+int64(len(p)) >= spaceCheckInterval
	if checkDue && !s.owner.inFlight.hasRoomFor(s.chargedTo, freeSpace(s.file)) {
		return false
	}
	_, err = s.file.WriteAt(p, s.fileSize)
	return err == nil
}

func (s *stream) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed.Broadcast()
}

// finish records the producer's result, and reports whether the stream can serve later readers.
func (s *stream) finish(err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.releaseSlowSlot != nil {
		s.releaseSlowSlot()
	}
	s.done = true
	s.err = cmp.Or(s.err, err)
	s.retired = s.retired || err != nil
	s.wakeAndCleanUp()
	return !s.retired
}

func (s *stream) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	s.wakeAndCleanUp()
}

// wakeAndCleanUp wakes all who wait. If the stream has no readers, it stops a producer that still
// runs, or frees what no later reader may use.
func (s *stream) wakeAndCleanUp() {
	s.changed.Broadcast()
	switch {
	case len(s.readers) > 0:
	case !s.done:
		s.retired = true
		s.err = cmp.Or(s.err, context.Canceled)
		s.stop()
	case s.retired:
		s.free()
	}
}

func (s *stream) free() {
	if s.window != nil {
		windows.Put(s.window)
		s.window = nil
	}
	if s.file != nil {
		_ = s.file.Close() // Its content is no longer needed.
		s.file = nil
		s.owner.inFlight.add(s.chargedTo, -s.fileSize)
	}
}

// join returns nil if the stream takes no new readers.
func (s *stream) join(caller share.Caller) *reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired {
		return nil
	}
	s.isRepeated = s.isRepeated || len(s.readers) > 0
	r := &reader{stream: s, caller: caller}
	s.readers[r] = struct{}{}
	return r
}
