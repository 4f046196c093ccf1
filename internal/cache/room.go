package cache

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/refkeeper/refkeeper/internal/share"
)

// inFlight is the size of the files that the bound of kept responses does not cover.
type inFlight struct {
	mu       sync.Mutex
	total    int64
	byCaller map[share.Caller]int64
}

func (f *inFlight) add(c share.Caller, size int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.total += size
	f.byCaller[c] += size
	if f.byCaller[c] == 0 {
		delete(f.byCaller, c)
	}
}

// admits leaves half of the space to the store. c's own files count twice, so that it
// leaves room for those of others.
func (f *inFlight) admits(c share.Caller, free int64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.total+f.byCaller[c] <= free
}

func freeSpace(file *os.File) int64 {
	var stat unix.Statfs_t
	_ = unix.Fstatfs(int(file.Fd()), &stat) // Unknown counts as none.
	return int64(stat.Bavail * uint64(stat.Bsize))
}
