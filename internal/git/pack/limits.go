package pack

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Limits are the operator's bounds on an incoming pack, in bytes. Zero admits nothing.
type Limits struct {
	PackSize   int64 // as sent
	ObjectSize int64 // of any one object, once inflated and with deltas applied
}

// Git can stream a whole blob, but must hold any other object in memory.
const (
	maxDeltaResult  = 1 << 30
	maxParsedObject = 128 << 20
)

// maxExpansion is how many bytes of objects a byte of pack may stand for. Real
// histories stay far below it; a bomb of deltas reaches millions.
const maxExpansion = 10_000

// checkFixedSize applies the caps that no operator can raise.
func checkFixedSize(k kind, size int64) (err error) {
	switch {
	case k.isDelta():
		err = checkSize(k, size, maxDeltaResult)
	case object.Type(k) != object.Blob:
		err = checkSize(k, size, maxParsedObject)
	}
	if err != nil {
		return fmt.Errorf("%w (%w)", err, ErrFixedLimit)
	}
	return nil
}

func checkSize(k kind, size, limit int64) error {
	if size <= limit {
		return nil
	}
	what := "an object sent as a delta"
	if !k.isDelta() {
		what = "a " + object.Type(k).String()
	}
	return fmt.Errorf("%w: %s has %s bytes, and the limit is %s", ErrObjectTooLarge, what, humanize.Comma(size), inUnits(limit))
}

func (l Limits) checkObject(k kind, size int64) error {
	if err := checkFixedSize(k, size); err != nil {
		return err
	}
	return checkSize(k, size, l.ObjectSize)
}

func (l Limits) checkExpansion(expanded, read int64) error {
	if expanded-l.ObjectSize <= maxExpansion*read {
		return nil
	}
	return fmt.Errorf("%w: its first %s expand to %s, like a decompression bomb", ErrObjectTooLarge, inUnits(read), inUnits(expanded))
}

func (l Limits) errPackSize() error {
	return fmt.Errorf("%w: the limit for one push is %s", ErrPackTooLarge, inUnits(l.PackSize))
}

func inUnits(size int64) string {
	return humanize.IBytes(uint64(size))
}
