package stock

import "golang.org/x/sys/unix"

// limitMemory does not count the packs that git maps, since it only reads them.
func limitMemory(pid int, size uint64) {
	_ = unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: size, Max: size}, nil) // It may have ended already.
}
