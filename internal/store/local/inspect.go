package local

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/lss"
	"github.com/refkeeper/refkeeper/internal/lss/challis"
	"github.com/refkeeper/refkeeper/internal/lss/disk"
)

// Report describes a store as it is on the disk. Problem is set if it is damaged.
type Report struct {
	lss.Report
	// Remedy says what to do about the Problem.
	Remedy string `json:"remedy,omitempty"`
}

// Inspect describes the store in dir. It takes no lock and writes nothing, so it works while a server
// is running. It reports damage in the Report, and not as an error.
func Inspect(dir string) (Report, error) {
	report, err := lss.Inspect(disk.Dir(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return Report{}, fmt.Errorf("there is no store in %s: %w", dir, err)
	}
	return Report{report, remedy(dir, report.Cause)}, err
}

// Peek returns the value of a mutable key in the store in dir. Like Inspect, it works while a server is running.
func Peek(dir, key string) ([]byte, error) {
	value, err := lss.Peek(disk.Dir(dir), MutablePrefix+key)
	return value, classify(err)
}

func remedy(dir string, problem error) string {
	switch {
	case problem == nil:
		return ""
	case needsSalvage(problem):
		return SalvageAdvice(dir)
	case errors.Is(problem, codec.ErrNewer):
		return "upgrade Refkeeper"
	}
	return "check the file system"
}

// WriteTable writes the report for people to read.
func (r Report) WriteTable(w io.Writer) error {
	// An empty line ends a table's columns, so each section is aligned by itself.
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	r.writeSummary(table)
	fmt.Fprintln(table)
	r.writeDivisions(table)
	fmt.Fprintln(table)
	r.writeSegments(table)
	return table.Flush()
}

func (r Report) writeSummary(w io.Writer) {
	if r.Problem != "" {
		fmt.Fprintf(w, "Problem:\t%s\nRemedy:\t%s\n", r.Problem, r.Remedy)
	}
	fmt.Fprintf(w, "Clean shutdown:\t%s\n", textIf(r.CleanShutdown, "yes", "no (running, or it crashed)"))
	fmt.Fprintf(w, "%s:\t%s, %d segments of %s\n", lss.FileName, formatSize(r.FileBytes), len(r.Segments), formatSize(r.SegmentSize))
	fmt.Fprintf(w, "Keys:\t%d\n", r.Keys)
	fmt.Fprintf(w, "Large values:\t%d, %s\n", r.LargeValues, formatSize(r.LargeValueBytes))
	fmt.Fprintf(w, "Log to replay:\t%s\n", formatSize(r.ReplayBytes))
}

func (r Report) writeDivisions(w io.Writer) {
	fmt.Fprintln(w, "ROOT BLOCK\tHEADERS\tDIVISION\tLEADING MSN\tTRAILING MSN\tSTORED CRC\tCOMPUTED CRC\tSTATE")
	for i, block := range r.RootBlocks {
		headers := textIf(block.StaticValid && block.DynamicValid, "valid", "invalid")
		for j, d := range block.Divisions {
			fmt.Fprintf(w, "%d\t%s\t%d\t%d\t%d\t%08x\t%08x\t%s\n",
				i, headers, j, d.LeadingMSN, d.TrailingMSN, d.StoredCRC, d.ComputedCRC, divisionState(d, r.MSN))
		}
	}
}

func divisionState(d challis.Division, current int32) string {
	switch {
	case d.InUse:
		return "in use"
	case d.Valid:
		return "valid"
	case current == 0 && d.StoredCRC == 0 && d.TrailingMSN == 0:
		return "not yet written"
	default:
		return "invalid"
	}
}

func (r Report) writeSegments(w io.Writer) {
	fmt.Fprintln(w, "SEGMENTS\tCOUNT\tLIVE\tFILL")
	for _, state := range []lss.SegmentState{lss.SegmentHead, lss.SegmentRecent, lss.SegmentSettled, lss.SegmentFree} {
		var count, live int64
		for _, segment := range r.Segments {
			if segment.State == state {
				count++
				live += segment.LiveBytes
			}
		}
		fmt.Fprintf(w, "%s\t%d\t%s\t%d%%\n", state, count, formatSize(live), 100*live/max(1, count*r.SegmentSize))
	}
}

func formatSize(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func textIf(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
