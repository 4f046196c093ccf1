package pack

import (
	"bytes"
	"fmt"
	"hash/crc32"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Completed is a small pack that is ready to store.
type Completed struct {
	Data    []byte // never thin
	Index   *Index
	Objects []object.Object // those that were sent, in the pack's order, without appended bases
}

// Complete does in memory what "git index-pack --fix-thin" does: it checks a
// pack, names its objects, appends the bases that it lacks, and indexes it. It
// leaves data unchanged, and returns the same bytes if nothing was lacking.
//
// base looks an object up in the repository. Complete fails with ErrDeclined if
// base does, or if the objects and those bases come to more than budget bytes.
func Complete(data []byte, f object.Format, budget int64, base func(object.ID) (object.Object, bool, error)) (*Completed, error) {
	c := completer{format: f, budget: budget}
	if err := c.parse(data); err != nil {
		return nil, err
	}
	borrowed, err := c.resolve(base)
	if err != nil {
		return nil, err
	}

	objects := make([]object.Object, len(c.entries))
	rows := make([]indexRow, len(c.entries), len(c.entries)+len(borrowed))
	for i, e := range c.entries {
		objects[i] = e.object
		rows[i] = indexRow{id: e.object.ID, offset: e.offset, crc: e.crc, typ: e.object.Type}
	}
	if len(borrowed) > 0 {
		if data, rows, err = appendBases(f, data, rows, borrowed); err != nil {
			return nil, err
		}
	}
	index, err := buildIndex(f, rows, data[len(data)-f.Size():])
	if err != nil {
		return nil, err
	}
	return &Completed{Data: data, Index: index, Objects: objects}, nil
}

type completer struct {
	format  object.Format
	entries []received
	byID    map[object.ID]int // the entries resolved so far

	// The unresolved deltas, by what they wait for.
	onOffset map[int64][]int
	onID     map[object.ID][]int

	budget       int64
	expanded     int64 // bytes of objects
	instructions int64 // bytes of deltas, which are held until they are applied
}

// received is an entry of the pack being completed.
type received struct {
	offset int64
	crc    uint32
	header entryHeader
	data   []byte        // inflated
	object object.Object // once resolved
	// root is the borrowed object at the bottom of the entry's deltas, if there is one.
	root object.ID
}

// parse checks the pack's frame and inflates its entries.
func (c *completer) parse(data []byte) error {
	r := bytes.NewReader(data)
	count, err := readHeader(r)
	if err != nil {
		return err
	}
	z := newInflater()
	defer z.release()
	c.entries = make([]received, 0, min(count, 64))
	for range count {
		start := len(data) - r.Len()
		e, err := c.readEntry(r, z, int64(start))
		if err != nil {
			return err
		}
		e.crc = crc32.ChecksumIEEE(data[start : len(data)-r.Len()])
		c.entries = append(c.entries, e)
	}
	switch end := len(data) - r.Len(); {
	case r.Len() < c.format.Size():
		return errTruncated
	case !bytes.HasPrefix(data[end:], checksum(c.format, data[:end])):
		return errChecksum
	case r.Len() > c.format.Size():
		return invalid("more data follows its checksum")
	}
	return nil
}

func (c *completer) readEntry(r *bytes.Reader, z *inflater, offset int64) (received, error) {
	h, err := readEntryHeader(r, c.format, offset)
	if err != nil {
		return received{}, err
	}
	account := &c.expanded
	if h.kind.isDelta() {
		account = &c.instructions
	}
	if err := c.charge(account, h.kind, h.size); err != nil {
		return received{}, err
	}
	if h.size/maxDeflateRatio > int64(r.Len()) {
		return received{}, errTruncated
	}
	data, err := z.inflate(r, h.size)
	return received{offset: offset, header: h, data: data}, err
}

// charge admits size more bytes to memory.
func (c *completer) charge(account *int64, k kind, size int64) error {
	if size > c.budget-*account {
		return fmt.Errorf("%w: the pack expands to more than %s", ErrDeclined, inUnits(c.budget))
	}
	*account += size
	return checkFixedSize(k, size)
}

// appendBases returns a new pack with the bases after data's entries, and rows with theirs.
func appendBases(f object.Format, data []byte, rows []indexRow, bases []object.Object) ([]byte, []indexRow, error) {
	out := bytes.NewBuffer(appendHeader(make([]byte, 0, 2*len(data)), len(rows)+len(bases)))
	out.Write(data[headerSize : len(data)-f.Size()])
	for _, o := range bases {
		start := out.Len()
		if err := writeWhole(out, o); err != nil {
			return nil, nil, err
		}
		rows = append(rows, indexRow{id: o.ID, offset: int64(start), crc: crc32.ChecksumIEEE(out.Bytes()[start:]), typ: o.Type})
	}
	out.Write(checksum(f, out.Bytes()))
	return out.Bytes(), rows, nil
}
