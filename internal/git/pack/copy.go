package pack

import (
	"bufio"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Stats describes a pack.
type Stats struct {
	Objects   int
	RefDeltas int   // deltas that name their base by id; a pack with none is not thin
	Size      int64 // of the pack
	Expanded  int64 // of all objects, once inflated and with deltas applied
}

// Copy streams one pack from r to w in constant memory. It finds the end by
// parsing, leaves what follows in r, and never waits for a byte past the end.
//
// It verifies the header, the count, each entry's size and the checksum, and
// refuses at the first sign that a limit is passed. It applies no delta, so it
// knows neither a delta's type nor whether its base exists. After an error, w
// may hold part of the pack.
func Copy(w io.Writer, r *bufio.Reader, f object.Format, lim Limits) (Stats, error) {
	return copyAndVisit(w, r, f, lim, func(object.ID) error { return nil })
}

// EachNamedBase reads a pack as Copy does, and calls visit for each delta that names its
// base by id, until that returns an error.
func EachNamedBase(r *bufio.Reader, f object.Format, lim Limits, visit func(base object.ID) error) error {
	_, err := copyAndVisit(io.Discard, r, f, lim, visit)
	return err
}

func copyAndVisit(w io.Writer, r *bufio.Reader, f object.Format, lim Limits, visitBase func(object.ID) error) (Stats, error) {
	c := copier{in: newTap(w, r, f, lim), z: newInflater(), format: f, limits: lim, visitBase: visitBase}
	defer c.in.release()
	defer c.z.release()

	count, err := readHeader(c.in.parsed)
	if err != nil {
		return Stats{}, err
	}
	if headerSize+count*minEntrySize > c.in.room {
		return Stats{}, fmt.Errorf("%w, and it declares %d objects", lim.errPackSize(), count)
	}
	for range count {
		if err := c.entry(); err != nil {
			return Stats{}, err
		}
	}
	if err := c.in.finish(); err != nil {
		return Stats{}, err
	}
	c.stats.Size = c.in.passed
	return c.stats, nil
}

type copier struct {
	in        *tap
	z         *inflater
	format    object.Format
	limits    Limits
	visitBase func(object.ID) error
	stats     Stats
	head      [maxDeltaHeader]byte
}

func (c *copier) entry() error {
	h, err := readEntryHeader(c.in.parsed, c.format, c.in.offset())
	if err != nil {
		return err
	}
	if err := c.limits.checkObject(h.kind, h.size); err != nil {
		return err
	}
	size, err := c.skipData(h)
	if err != nil {
		return err
	}
	c.stats.Objects++
	c.stats.Expanded += size
	if h.kind == refDelta {
		c.stats.RefDeltas++
		if err := c.visitBase(h.baseID); err != nil {
			return err
		}
	}
	return c.limits.checkExpansion(c.stats.Expanded, c.in.offset())
}

// skipData passes over an entry's data and returns the size of its object.
func (c *copier) skipData(h entryHeader) (int64, error) {
	if err := c.z.begin(c.in.parsed); err != nil {
		return 0, err
	}
	if !h.kind.isDelta() {
		return h.size, c.z.finish(h.size)
	}
	head := c.head[:min(h.size, maxDeltaHeader)]
	if err := c.z.fill(head); err != nil {
		return 0, err
	}
	d, err := parseDelta(head)
	if err != nil {
		return 0, err
	}
	if err := c.limits.checkObject(h.kind, d.resultSize); err != nil {
		return 0, err
	}
	return d.resultSize, c.z.finish(h.size - int64(len(head)))
}
