package cache

import (
	"os"
	"sync"
	"time"
)

// These bound the files that spareFiles holds.
const (
	maxSpareFiles = 8
	maxSpareSize  = 32 << 20
)

// spareFiles are the files of responses that nobody reads any more. Writing over such a file takes a
// third of the time that filling a new one does, since the system has its pages in memory already.
type spareFiles struct {
	mu    sync.Mutex
	files []*os.File
	// emptied is when closeAll was last called.
	emptied time.Time
}

// take returns a spare file, or else a new one.
func (s *spareFiles) take(disk *Disk) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.files) - 1
	if last < 0 {
		return disk.TempFile()
	}
	file := s.files[last]
	s.files = s.files[:last]
	return file, nil
}

// offer keeps the file of a response for reuse. It closes the file instead if there are enough, if it is too
// large, or if the response began before the last closeAll, and so may hold purged data.
func (s *spareFiles) offer(file *os.File, size int64, began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.files) < maxSpareFiles && size <= maxSpareSize && began.After(s.emptied) {
		s.files = append(s.files, file)
		return
	}
	_ = file.Close() // Its content is no longer needed.
}

// closeAll frees the files, and so whatever they hold.
func (s *spareFiles) closeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.files {
		_ = file.Close() // Its content is no longer needed.
	}
	s.files = nil
	s.emptied = time.Now()
}
