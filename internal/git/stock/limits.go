package stock

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
)

var (
	// ErrMemory means that git was stopped because it exceeded its memory limit.
	ErrMemory = fault.New(fault.TooLarge, "git needs too much memory")
	// ErrNoProgress means that git was stopped because it gave no output for too long.
	ErrNoProgress = fault.New(fault.TooLarge, "git made no progress")
)

// Limits are a memory limit and a stall timeout. Git.Limits holds the base values, which forCommand
// scales for each process.
type Limits struct {
	// Memory counts what git allocates, and not the packs that it maps.
	Memory int64
	// Stall is the longest time that git may go without output. Waiting for a slow reader does not
	// count.
	Stall time.Duration
}

// DefaultLimits returns the base limits of a new Git.
func DefaultLimits() Limits { return Limits{Memory: 4 << 30, Stall: time.Minute} }

// commandKind decides how a command's limits are scaled.
type commandKind int

const (
	// packing indexes a pack for a client.
	packing commandKind = iota
	// repacking builds a pack for upkeep. It runs at the lowest priority, so it may wait long for a
	// processor.
	repacking
	// walking reads commits and trees.
	walking
	// reading writes out blobs. Git streams a large blob unless it is a delta, for which it holds
	// the base, the delta and the result in memory.
	reading
)

const (
	// memoryPerObject is the extra memory that packing may take for each object.
	memoryPerObject = 1 << 10
	// minIndexEntrySize is the fewest bytes that an object takes in a pack's index.
	minIndexEntrySize = 28
)

// forCommand scales the base limits for one process.
func (l Limits) forCommand(kind commandKind, size inputSize) Limits {
	// Git packs with a thread for each processor, and each has its own window of deltas.
	packingMemory := l.Memory + int64(runtime.NumCPU())*(l.Memory/16) + size.objects*memoryPerObject
	gibibytes := size.bytes >> 30
	millionObjects := size.objects / 1_000_000
	extraStall := time.Duration(gibibytes+millionObjects) * l.Stall
	switch kind {
	case walking:
		return Limits{l.Memory / 4, l.Stall + extraStall}
	case reading:
		return Limits{l.Memory / 4 * 3, l.Stall + extraStall}
	case repacking:
		return Limits{packingMemory, 60*l.Stall + extraStall}
	default:
		return Limits{packingMemory, 10*l.Stall + extraStall}
	}
}

// WalkTimeout returns how long a walk of the history may take in process, in a repository of a given size.
func (l Limits) WalkTimeout(bytes int64, objects int) time.Duration {
	return l.forCommand(walking, inputSize{bytes, int64(objects)}).Stall
}

// LargestDelta returns the size of the largest file that is built from a delta in process. The base, the delta
// and the result then take no more memory together than git may for reading.
func (l Limits) LargestDelta() int64 { return l.forCommand(reading, inputSize{}).Memory / 3 }

// inputSize is the size of the packs that a command works on. A pack that cannot be measured counts
// as empty, and git will report what is wrong with it.
type inputSize struct{ bytes, objects int64 }

func (c command) inputSize() (size inputSize) {
	if c.view != nil {
		size = c.view.inputSize()
	}
	if incoming, ok := c.stdin.(*os.File); ok {
		var count [4]byte
		_, _ = incoming.ReadAt(count[:], 8) // The count follows the pack's signature and the version.
		size.objects += int64(binary.BigEndian.Uint32(count[:]))
		if info, err := incoming.Stat(); err == nil {
			size.bytes += info.Size()
		}
	}
	return size
}

func (v *View) inputSize() (size inputSize) {
	dir := v.path("objects/pack")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := os.Stat(filepath.Join(dir, entry.Name())) // The entry is a symbolic link.
		switch {
		case err != nil:
		case strings.HasSuffix(entry.Name(), ".pack"):
			size.bytes += info.Size()
		case strings.HasSuffix(entry.Name(), ".idx"):
			size.objects += info.Size() / minIndexEntrySize
		}
	}
	return size
}

// outOfMemory matches the messages of git, zlib and the C library. A thread's stack counts as memory
// too.
var outOfMemory = regexp.MustCompile(`(?i)out of memory|cannot allocate memory|unable to create thread`)
