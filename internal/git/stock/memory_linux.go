package stock

import "golang.org/x/sys/unix"

// limitMemory does not count the packs that git maps, since it only reads them. Each
// child inherits the limit. It is the soft one, so an operator's hook may raise it.
func limitMemory(pid int, size int64) {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_DATA, nil, &limit) == nil {
		limit.Cur = min(limit.Cur, uint64(size))
		_ = unix.Prlimit(pid, unix.RLIMIT_DATA, &limit, nil) // It may have ended already.
	}
}
