package cache

import (
	"cmp"
	"context"
	"errors"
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
	// A stream that cannot be buffered on disk keeps its git process busy while it waits for its
	// readers. At most maxSlowStreams may wait indefinitely. Any other fails after waiting for
	// maxReaderWait in total.
	maxSlowStreams = 4
	maxReaderWait  = 10 * time.Second
)

// ErrTooSlow ends a response that could be neither stored nor sent.
var ErrTooSlow = errors.New("the server has no disk space to hold this answer for a slow reader: try again later")

// stream is a sequence of bytes that one producer appends to, and that any number of readers
// follow. The first bytes are in head, and the rest in file. If the disk has no room, the rest
// passes through unbuffered instead, one write at a time, and the producer waits for its readers.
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
	// isRepeated says that it was. The mutex of its owner guards it.
	isRepeated bool

	mu          sync.Mutex
	changed     sync.Cond
	readers     map[*reader]struct{}
	slotRequest *slotRequest // Nil unless the producer waits for a slot.
	head        []byte
	file        *os.File
	fileSize    int64
	unbuffered  []byte
	size        int64
	// A retired stream takes no new readers, and closes its file when the last has left. done says
	// that the producer has ended.
	retired, done bool
	err           error
	// recyclesFile says that the file is to become a spare, and not to be closed.
	recyclesFile bool
}

// Write is called only by the producer. No other goroutine changes the fields that Write reads
// before it locks.
func (s *stream) Write(p []byte) (int, error) {
	inHead := s.size == int64(len(s.head)) && len(s.head)+len(p) <= headSize
	inFile := !inHead && s.unbuffered == nil && s.appendToFile(p)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil:
		return 0, s.err
	case inHead:
		if len(s.head)+len(p) > max(cap(s.head), headSize/4) {
			s.head = slices.Grow(s.head, headSize-len(s.head)) // So a long response grows its head only once more.
		}
		s.head = append(s.head, p...)
	case inFile:
		s.fileSize += int64(len(p))
		s.owner.inFlight.add(s.chargedTo, int64(len(p)))
	default:
		s.retired = true
		s.awaitReaders()
		if s.err != nil {
			return 0, s.err
		}
		s.unbuffered = slices.Clone(p)
	}
	s.size += int64(len(p))
	s.changed.Broadcast()
	return len(p), nil
}

// appendToFile reports false if the disk has no room for p.
func (s *stream) appendToFile(p []byte) (ok bool) {
	var err error
	if s.file == nil {
		s.file, err = s.owner.spare.take(s.owner.disk)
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

// awaitReaders waits until every reader has all that was written, or the stream has failed.
func (s *stream) awaitReaders() {
	if s.releaseSlowSlot == nil {
		s.releaseSlowSlot, _ = s.owner.slowReaderSlots.TryEnter(s.chargedTo) // It stays nil if no slot is available.
	}
	if s.releaseSlowSlot == nil {
		began := time.Now()
		defer func() { s.waited += time.Since(began) }()
		defer time.AfterFunc(maxReaderWait-s.waited, s.failTooSlow).Stop()
	}
	for s.err == nil && s.hasReaderBehind() {
		s.changed.Wait()
	}
}

func (s *stream) failTooSlow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.done {
		s.err = ErrTooSlow
		s.stop()
		s.changed.Broadcast()
	}
}

func (s *stream) hasReaderBehind() bool {
	for r := range s.readers {
		if r.offset < s.size {
			return true
		}
	}
	return false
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

func (s *stream) recycleFile() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recyclesFile = true
}

func (s *stream) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	s.wakeAndCleanUp()
}

// wakeAndCleanUp wakes all who wait. If the stream has no readers, it stops a producer that still
// runs, or closes a file that no later reader may use.
func (s *stream) wakeAndCleanUp() {
	s.changed.Broadcast()
	switch {
	case len(s.readers) > 0:
	case !s.done:
		s.retired = true
		s.err = cmp.Or(s.err, context.Canceled)
		s.stop()
	case s.retired && s.file != nil:
		if s.recyclesFile {
			s.owner.spare.offer(s.file, s.fileSize, s.began)
		} else {
			_ = s.file.Close() // Its content is no longer needed.
		}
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
	r := &reader{stream: s, caller: caller}
	s.readers[r] = struct{}{}
	return r
}
