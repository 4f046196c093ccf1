package pack

import (
	"context"
	"math"
	"sort"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Number identifies an object within a Set. The packs' entries are numbered in order, oldest pack
// first, and an object that several packs hold has the number of its first copy. So sending objects in
// order of number reads each pack from front to back, and the numbers in the first pack are its
// positions, whatever packs follow it.
type Number uint32

// NoNumber stands for no object.
const NoNumber Number = math.MaxUint32

// Count returns a bound that every Number of the Set is below.
func (s *Set) Count() int { return int(s.packs[len(s.packs)-1].first) + 1 }

// Number returns an object's number, or NoNumber if the object does not exist.
func (s *Set) Number(ctx context.Context, id object.ID) (Number, error) {
	for _, p := range s.candidates(ctx, id) {
		row, found, err := p.row(ctx, id, needPosition)
		if err != nil {
			return NoNumber, err
		}
		if found {
			position, err := p.positionOfRow(ctx, row)
			return p.first + Number(position), err
		}
	}
	return NoNumber, nil
}

// RequireNumber returns the number of an object that must exist, because a ref or another object links to it.
func (s *Set) RequireNumber(ctx context.Context, id object.ID) (Number, error) {
	n, err := s.Number(ctx, id)
	if err == nil && n == NoNumber {
		err = MissingObject(id)
	}
	return n, err
}

// InFirstPack reports whether the oldest pack holds the object with a number.
func (s *Set) InFirstPack(n Number) bool { return int(n) < s.packs[0].count }

// packOf returns the pack that holds the object with a number, and the object's position in it.
func (s *Set) packOf(n Number) (*member, int) {
	p := s.packs[0]
	if int(n) >= p.count {
		p = s.packs[sort.Search(len(s.packs), func(i int) bool { return s.packs[i].first > n })-1]
	}
	return p, int(n - p.first)
}

func (s *Set) entryOf(ctx context.Context, n Number) (*member, orderEntry, error) {
	p, position := s.packOf(n)
	e, err := p.entryAt(ctx, position)
	return p, e, err
}

// IDOf returns the id of the object with a number.
func (s *Set) IDOf(ctx context.Context, n Number) (object.ID, error) {
	p, e, err := s.entryOf(ctx, n)
	if err != nil {
		return object.None, err
	}
	id, err := p.idInRow(ctx, e.row)
	return object.ID(id), err
}

// TypeOf returns the type of the object with a number.
func (s *Set) TypeOf(ctx context.Context, n Number) (object.Type, error) {
	_, e, err := s.entryOf(ctx, n)
	return e.typ, err
}

// SizeOf returns the size of the object with a number, without reading its content.
func (s *Set) SizeOf(ctx context.Context, n Number) (int64, error) {
	p, e, err := s.entryOf(ctx, n)
	if err != nil {
		return 0, err
	}
	return p.objectSize(ctx, e.offset)
}

// Content returns the data of the object with a number. It fails with ErrDeclined if the object, or
// one that it is built from, has more than limit bytes.
func (s *Set) Content(ctx context.Context, n Number, limit int64) ([]byte, error) {
	p, e, err := s.entryOf(ctx, n)
	if err != nil {
		return nil, err
	}
	return p.content(ctx, e.offset, limit)
}

// Memo returns what SetMemo was given for an object, in this Set or another that has the object's
// pack, unless that has been forgotten.
func (s *Set) Memo(ctx context.Context, n Number) (memo []byte, found bool, err error) {
	p, e, err := s.entryOf(ctx, n)
	if err != nil {
		return nil, false, err
	}
	memo, found = p.Cached(CacheKey{kind: cachedMemo, offset: e.offset})
	return memo, found, nil
}

// SetMemo caches something that was computed from an object. Other Sets will see it, so it must name
// objects by id: a Number differs from Set to Set.
func (s *Set) SetMemo(ctx context.Context, n Number, memo []byte) error {
	p, e, err := s.entryOf(ctx, n)
	if err == nil {
		cacheIfSmall(p, CacheKey{kind: cachedMemo, offset: e.offset}, memo)
	}
	return err
}

// StoredSize returns how many bytes the stored entries of some objects take. It stops counting once they
// take more than limit.
func (s *Set) StoredSize(ctx context.Context, objects *Numbers, limit int64) (size int64, _ error) {
	var prefetched Number
	for n := range objects.From(0) {
		p, position := s.packOf(n)
		if n >= prefetched && p.isCold() {
			window := objects.inPack(p, windowEntries, n)
			prefetchOrder(ctx, p, window)
			prefetched = window[len(window)-1] + 1
		}
		entry, end, err := p.entryWithEnd(ctx, position)
		if err != nil {
			return 0, err
		}
		size += end - entry.offset
		if size > limit {
			break
		}
	}
	return size, nil
}
