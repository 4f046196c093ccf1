package pack

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// decoder turns the entries of a pack into objects, for one goroutine. It must be released.
type decoder struct {
	format object.Format
	// count is how many entries the pack has.
	count int
	// offsetOf finds the entry of a base that a delta names by its id.
	offsetOf func(object.ID) (offset int64, found bool, err error)

	in    *cursor
	z     *inflater
	bases baseCache // If it is nil, no bases are cached.
}

func newDecoder(f object.Format, read readFunc, size int64, count int, offsetOf func(object.ID) (int64, bool, error)) decoder {
	return decoder{format: f, count: count, offsetOf: offsetOf, in: newCursor(read, size), z: newInflater()}
}

func (r *decoder) release() {
	r.in.release()
	r.z.release()
}

// sizeCheck is called before an object is built in memory, and refuses it with an error.
type sizeCheck func(size int64) error

// declineAbove returns a sizeCheck that fails with ErrDeclined above limit bytes.
func declineAbove(limit int64) sizeCheck {
	return func(size int64) error {
		if size > limit {
			return fmt.Errorf("%w: reading an object takes more than %s", ErrDeclined, formatSize(limit))
		}
		return nil
	}
}

// locatedHeader is an entry's header, with the offsets of the entry and of its compressed data.
type locatedHeader struct {
	entryHeader
	offset, dataOffset int64
}

// content builds the object at offset, holding one base and one delta at a time.
func (r *decoder) content(offset int64, checkSize sizeCheck) ([]byte, error) {
	data, chain, err := r.findDeltaChain(offset)
	if err != nil {
		return nil, err
	}
	if err := checkSize(int64(len(data))); err != nil {
		return nil, err
	}
	for _, header := range slices.Backward(chain) {
		if data, err = r.build(header, data, checkSize); err != nil {
			return nil, err
		}
		if r.bases != nil {
			r.bases.Put(header.offset, data)
		}
	}
	return data, nil
}

// findDeltaChain follows delta bases from offset, and returns the entries that it passes. It stops
// before a cached object, whose content it returns, or after an entry that is not a delta.
func (r *decoder) findDeltaChain(offset int64) (cached []byte, chain []locatedHeader, err error) {
	for range r.count {
		if r.bases != nil {
			if data, ok := r.bases.Get(offset); ok {
				return data, chain, nil
			}
		}
		header, err := r.readHeaderAt(offset)
		if err != nil {
			return nil, nil, err
		}
		chain = append(chain, header)
		if !header.kind.isDelta() {
			return nil, chain, nil
		}
		offset = header.baseOffset
	}
	return nil, nil, errCycle
}

// readHeaderAt reads the header of the entry at offset. It sets baseOffset for both kinds of delta.
func (r *decoder) readHeaderAt(offset int64) (locatedHeader, error) {
	h, err := readEntryHeader(r.in.seek(offset), r.format, offset)
	if err != nil {
		return locatedHeader{}, err
	}
	if h.kind == refDelta {
		var found bool
		h.baseOffset, found, err = r.offsetOf(h.baseID)
		if err != nil || !found {
			return locatedHeader{}, cmp.Or(err, errMissingBase(h.baseID))
		}
	}
	return locatedHeader{entryHeader: h, offset: offset, dataOffset: r.in.offset()}, nil
}

// build returns the content of one entry. If the entry is a delta, base is its base's content.
func (r *decoder) build(header locatedHeader, base []byte, checkSize sizeCheck) ([]byte, error) {
	data, err := r.inflate(header, checkSize)
	if err != nil || !header.kind.isDelta() {
		return data, err
	}
	d, err := parseDelta(data)
	if err != nil {
		return nil, err
	}
	if err := checkSize(d.resultSize); err != nil {
		return nil, err
	}
	return d.apply(base)
}

func (r *decoder) inflate(header locatedHeader, checkSize sizeCheck) ([]byte, error) {
	size := header.size
	if header.kind.isDelta() {
		size = minResultSize(size)
	}
	if err := checkSize(size); err != nil {
		return nil, err
	}
	if header.size/maxDeflateRatio > r.in.size-header.dataOffset {
		return nil, errWrongSize
	}
	return r.z.inflate(r.in.seek(header.dataOffset), header.size)
}

// objectSize returns the size that the entry at offset declares for its object. Its cost does not
// depend on that size.
func (r *decoder) objectSize(offset int64) (int64, error) {
	header, err := r.readHeaderAt(offset)
	if err != nil || !header.kind.isDelta() {
		return header.size, err
	}
	if err := r.z.begin(r.in.seek(header.dataOffset)); err != nil {
		return 0, err
	}
	size, _, err := r.z.readDeltaHeader(header.size)
	return size, err
}
