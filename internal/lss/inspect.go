package lss

import (
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/lss/challis"
	"github.com/refkeeper/refkeeper/internal/lss/disk"
)

// Report describes a store as it is in its file.
type Report struct {
	// CleanShutdown is false while the store is open, and after a crash.
	CleanShutdown bool `json:"clean_shutdown"`
	// MSN is the modification sequence number of the root block's current division, or -1 if there is
	// none.
	MSN        int32           `json:"msn"`
	RootBlocks [2]challis.Copy `json:"root_blocks"`
	FileBytes  int64           `json:"file_bytes"`
	// Problem says why the store cannot be opened. The fields after it then show
	// only what could be read.
	Problem string `json:"problem,omitempty"`
	// Cause is the error whose text is Problem.
	Cause error `json:"-"`

	Keys            int   `json:"keys"`
	LargeValues     int   `json:"large_values"`
	LargeValueBytes int64 `json:"large_value_bytes"`
	// ReplayBytes is the size of the log after the checkpoint in use.
	ReplayBytes int64          `json:"replay_bytes"`
	SegmentSize int64          `json:"segment_size"`
	Segments    []SegmentUsage `json:"segments"`
}

// SegmentUsage describes one segment.
type SegmentUsage struct {
	Offset    int64        `json:"offset"`
	State     SegmentState `json:"state"`
	LiveBytes int64        `json:"live_bytes"`
}

// SegmentState says why a segment is needed, or that it is not.
type SegmentState string

// A segment goes through these states in order.
const (
	SegmentHead    SegmentState = "head"    // The log ends here.
	SegmentRecent  SegmentState = "recent"  // A recovery may replay it.
	SegmentSettled SegmentState = "settled" // Only its live values matter.
	SegmentFree    SegmentState = "free"
)

// inspectAttempts is how often a store that may be running is read, if it looks damaged.
const inspectAttempts = 10

// Inspect describes the store in a directory without locking or changing it. It reports damage in the
// Report, and not as an error.
func Inspect(dir disk.FS) (Report, error) {
	file, err := dir.Open(FileName)
	if err != nil {
		return Report{}, err
	}
	defer file.Close()
	// A running store may reuse segments while they are read, which looks like damage. It does so only
	// after a checkpoint, so a problem is real if it recurs with the same MSN.
	report := inspect(file)
	for i := 1; i < inspectAttempts && report.Problem != ""; i++ {
		before := report
		report = inspect(file)
		if report.MSN == before.MSN && report.Problem == before.Problem {
			break
		}
	}
	report.FileBytes, err = file.Size()
	return report, err
}

// Peek returns a value that is small enough to be in the log, without locking or changing the store.
func Peek(dir disk.FS, key string) (value []byte, err error) {
	file, err := dir.Open(FileName)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for range inspectAttempts { // A running store may reuse the value's segment while it is read.
		value, err = peek(file, key)
		if !errors.Is(err, disk.ErrCorrupt) {
			break
		}
	}
	return value, err
}

func peek(file disk.File, key string) ([]byte, error) {
	found := recovery{file: file}
	if err := found.load(); err != nil {
		return nil, err
	}
	e, ok := found.index.Get(entry{key: key})
	switch {
	case !ok:
		return nil, ErrNotFound
	case e.inFile():
		return nil, fmt.Errorf("the value of %s is in a file of its own", key)
	}
	r, err := readRecord(file, e)
	if err != nil {
		return nil, err
	}
	return r.value(), nil
}

func inspect(file disk.File) Report {
	found := recovery{file: file}
	err := found.load()
	report := Report{CleanShutdown: found.root.Clean, MSN: found.root.MSN, RootBlocks: found.root.Copies, Segments: []SegmentUsage{}}
	if err != nil {
		report.Problem = err.Error()
		report.Cause = err
	}
	if found.index != nil {
		found.describe(&report)
	}
	return report
}

func (r *recovery) describe(report *Report) {
	report.Keys = r.index.Len()
	report.ReplayBytes = r.replayedBytes
	report.SegmentSize = r.SegmentSize
	r.index.Ascend(func(e entry) bool {
		if e.inFile() {
			report.LargeValues++
			report.LargeValueBytes += e.size
		}
		return true
	})
	for i, seg := range r.segments {
		report.Segments = append(report.Segments, SegmentUsage{r.segmentStart(i), r.stateOf(seg), seg.liveBytes})
	}
}

func (r *recovery) stateOf(seg segment) SegmentState {
	switch {
	case seg.isFree():
		return SegmentFree
	case seg.lastUnit == r.end.Seq:
		return SegmentHead
	case seg.lastUnit >= r.olderCheckpoint.Start.Seq:
		return SegmentRecent
	case seg.liveBytes > 0:
		return SegmentSettled
	default:
		return SegmentFree
	}
}
