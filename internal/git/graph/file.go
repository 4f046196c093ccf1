package graph

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// A graph file describes the commits of one pack that holds all that they link to. It names an object by
// its position in the pack. Git writes a pack's commits first, newest first, so the records of a range of
// commits lie close together. The numbers are big endian:
//
//	"RKCG"   version:1   count:4  tagged:4
//	targets  tagged x     an id and its position:4, in order of id, for each object that a tag leads to
//	records  count x 36   one for each position up to that of the last commit
//	lists
//	filters  count x 32   a PathFilter for each record
//	sizes    for some trees, in order of id: the id, and a treesize.Record
//	the count of sizes:4
//
// A record is all zeros unless a commit is at its position:
//
//	date:8  tree:4  parents:4  changes:4  first parent:4  second parent:4  the offset of its list in the file:8
//
// A list has the commit's other parents, and then its changes, unless their count is 2^32-1:
//
//	parent:4 ...
//	object:4  old version:4, or 2^32-1 ...
//
// The top bit of an object is set for a blob, and the next bit if an older commit brings it in too.
const (
	fileMagic   = "RKCG"
	fileVersion = 1
	headerSize  = len(fileMagic) + 1 + 2*4
	recordSize  = 36
	// inRecord is how many parents a record has room for.
	inRecord = 2
	// newestSize is how many bytes of the records, and of the lists, a cold reader loads at once.
	newestSize = 384 << 10
	changeSize = 8
	blobFlag   = 1 << 31
	repeatFlag = 1 << 30
	notListed  = 1<<32 - 1
)

var errBadFile = fmt.Errorf("%w commit graph", codec.ErrMalformed)

// file reads a graph file by range.
type file struct {
	reader *ranged.Reader
	// maxObjects is a bound for the positions in the file.
	maxObjects int
	idSize     int
	// count and tagged are valid once opened is set.
	count, tagged int
	opened        bool
	// parents is the unused rest of an array from which the lists of parents are cut.
	parents []pack.Number
	// sizesSpan is zero until the sizes of trees have been found, and sizes is nil until they have been read.
	sizesSpan ranged.Span
	sizes     []byte
}

type record struct {
	date             int64
	tree             pack.Number
	parents, changes uint32
	firstParents     [inRecord]pack.Number
	list             int64
}

func (r record) appendTo(data []byte) []byte {
	data = binary.BigEndian.AppendUint64(data, uint64(r.date))
	for _, field := range []uint32{uint32(r.tree), r.parents, r.changes, uint32(r.firstParents[0]), uint32(r.firstParents[1])} {
		data = binary.BigEndian.AppendUint32(data, field)
	}
	return binary.BigEndian.AppendUint64(data, uint64(r.list))
}

// changesOffset returns where the changes begin, after the parents that the record has no room for.
func (r record) changesOffset() int64 { return r.list + 4*max(int64(r.parents)-inRecord, 0) }

func (f *file) targetOffset(i int) int64 { return int64(headerSize) + int64(i)*int64(f.idSize+4) }

func (f *file) recordOffset(n int) int64 { return f.targetOffset(f.tagged) + int64(n)*recordSize }

// open reads the header. Most requests are about the newest commits, so it begins to load those.
func (f *file) open(ctx context.Context) error {
	if f.opened {
		return nil
	}
	f.reader.Prefetch(ctx, ranged.Span{End: newestSize})
	header, err := f.reader.At(ctx, 0, headerSize)
	if err != nil {
		return err
	}
	counts, err := codec.CutHeader("commit graph", header, fileMagic, fileVersion)
	if err != nil {
		return err
	}
	f.count = int(binary.BigEndian.Uint32(counts))
	f.tagged = int(binary.BigEndian.Uint32(counts[4:]))
	f.opened = true
	if f.reader.Missed() {
		records, lists := f.recordOffset(0), f.recordOffset(f.count)
		f.reader.Prefetch(ctx, ranged.Span{Start: records, End: records + newestSize}, ranged.Span{Start: lists, End: lists + newestSize})
	}
	return nil
}

// covers reports whether the file has a record for a number.
func (f *file) covers(ctx context.Context, n pack.Number) (bool, error) {
	err := f.open(ctx)
	return err == nil && int(n) < f.count, err
}

// tagTarget returns the position of an object that one of the pack's tags leads to, or else pack.NoNumber.
func (f *file) tagTarget(ctx context.Context, id object.ID) (pack.Number, error) {
	if err := f.open(ctx); err != nil {
		return pack.NoNumber, err
	}
	for low, high := 0, f.tagged; low < high; {
		middle := (low + high) / 2
		target, err := f.reader.At(ctx, f.targetOffset(middle), f.idSize+4)
		switch {
		case err != nil:
			return pack.NoNumber, err
		case string(target[:f.idSize]) < string(id):
			low = middle + 1
		case string(target[:f.idSize]) > string(id):
			high = middle
		case f.isObject(numberAt(target[f.idSize:])):
			return numberAt(target[f.idSize:]), nil
		default:
			return pack.NoNumber, errBadFile
		}
	}
	return pack.NoNumber, nil
}

func (f *file) record(ctx context.Context, n pack.Number) (record, error) {
	data, err := f.reader.At(ctx, f.recordOffset(int(n)), recordSize)
	if err != nil {
		return record{}, err
	}
	r := record{
		date:         int64(binary.BigEndian.Uint64(data)),
		tree:         numberAt(data[8:]),
		parents:      binary.BigEndian.Uint32(data[12:]),
		changes:      binary.BigEndian.Uint32(data[16:]),
		firstParents: [inRecord]pack.Number{numberAt(data[20:]), numberAt(data[24:])},
		list:         int64(binary.BigEndian.Uint64(data[28:])),
	}
	if r.list <= 0 || r.list > f.reader.Size() || !f.isObject(r.tree) || !f.isObject(max(r.firstParents[0], r.firstParents[1])) {
		return record{}, errBadFile
	}
	return r, nil
}

func numberAt(data []byte) pack.Number { return pack.Number(binary.BigEndian.Uint32(data)) }

func (f *file) isObject(n pack.Number) bool { return int(n) < f.maxObjects }

func (f *file) commit(ctx context.Context, n pack.Number) (Commit, error) {
	r, err := f.record(ctx, n)
	if err != nil || r.parents == 0 {
		return Commit{Tree: r.tree, Date: r.date}, err
	}
	var others []byte
	if r.parents > inRecord {
		if others, err = f.reader.At(ctx, r.list, int(r.changesOffset()-r.list)); err != nil {
			return Commit{}, err
		}
	}
	parents := f.newParents(int(r.parents))
	for i := copy(parents, r.firstParents[:]); i < len(parents); i++ {
		parents[i] = numberAt(others[4*(i-inRecord):])
		if !f.isObject(parents[i]) {
			return Commit{}, errBadFile
		}
	}
	return Commit{Tree: r.tree, Parents: parents, Date: r.date}, nil
}

// newParents returns a new list. One allocation serves many commits.
func (f *file) newParents(count int) []pack.Number {
	const perAllocation = 256
	if len(f.parents) < count {
		f.parents = make([]pack.Number, max(count, perAllocation))
	}
	list := f.parents[:count:count]
	f.parents = f.parents[count:]
	return list
}

func (f *file) appendChanges(ctx context.Context, changes []Change, n pack.Number) (_ []Change, listed bool, _ error) {
	r, err := f.record(ctx, n)
	if err != nil || r.changes == notListed {
		return changes, false, err
	}
	data, err := f.reader.At(ctx, r.changesOffset(), int(r.changes)*changeSize)
	if err != nil {
		return changes, false, err
	}
	for ; len(data) > 0; data = data[changeSize:] {
		flagged := numberAt(data)
		change := Change{Object: flagged &^ (blobFlag | repeatFlag), Old: numberAt(data[4:])}
		change.IsBlob = flagged&blobFlag != 0
		change.IsRepeat = flagged&repeatFlag != 0
		if !f.isObject(change.Object) || change.Old != pack.NoNumber && !f.isObject(change.Old) {
			return changes, false, errBadFile
		}
		changes = append(changes, change)
	}
	return changes, true, nil
}
