package treesize

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// Record is the size of a tree in a form that can be stored. The numbers are big endian:
//
//	depth:2  longest path:2  entries:4  bytes of paths:4  bytes of trees:4
type Record [RecordSize]byte

// RecordSize is the length of a Record.
const RecordSize = 16

func (s size) record() (r Record) {
	binary.BigEndian.PutUint16(r[0:], s.depth)
	binary.BigEndian.PutUint16(r[2:], s.longestPath)
	binary.BigEndian.PutUint32(r[4:], s.entries)
	binary.BigEndian.PutUint32(r[8:], s.pathBytes)
	binary.BigEndian.PutUint32(r[12:], s.treeBytes)
	return r
}

func (r Record) size() size {
	return size{
		depth:       binary.BigEndian.Uint16(r[0:]),
		longestPath: binary.BigEndian.Uint16(r[2:]),
		entries:     binary.BigEndian.Uint32(r[4:]),
		pathBytes:   binary.BigEndian.Uint32(r[8:]),
		treeBytes:   binary.BigEndian.Uint32(r[12:]),
	}
}

// Measured is a tree that is within all the limits, including the one on names.
type Measured struct {
	ID     object.ID
	Record Record
}

// Measure returns the sizes of a stored tree and of the trees under it, in order of id. If there are
// more than limit, it keeps those that save a check the most reading. If a tree exceeds a limit, the
// result has only trees that were measured before it.
func Measure(ctx context.Context, f object.Format, tree object.ID, stored Stored, limit int) ([]Measured, error) {
	w := NewChecker(false).newWalk(f, stored)
	if _, err := w.sizeOf(ctx, []byte(tree), false); err != nil && !errors.Is(err, ErrLimit) {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(w.storedSizes))
	if len(ids) > limit {
		slices.SortStableFunc(ids, func(a, b object.ID) int { return int(w.storedSizes[b].entries) - int(w.storedSizes[a].entries) })
		ids = ids[:limit]
		slices.Sort(ids)
	}
	measured := make([]Measured, len(ids))
	for i, id := range ids {
		measured[i] = Measured{id, w.storedSizes[id].record()}
	}
	return measured, nil
}

// storedSize returns the size of a stored tree, if that is known without reading the tree.
func (w *walk) storedSize(ctx context.Context, id object.ID) (size, bool, error) {
	if known, ok := w.storedSizes[id]; ok {
		return known, true, nil
	}
	known, ok := w.cache.Get(id)
	if !ok {
		record, found, err := w.stored.TreeSize(ctx, id)
		if err != nil || !found {
			return size{}, false, err
		}
		known = record.size()
		w.cacheWithinBudget(id, known)
	}
	w.storedSizes[id] = known
	return known, true, nil
}

// prefetchSubtrees loads, all at once, the stored subtrees of a tree that will have to be read. It
// ignores errors, which measuring will meet again.
func (w *walk) prefetchSubtrees(ctx context.Context, tree object.Object) {
	var unknown []object.ID
	for entry, err := range w.format.Entries(tree.Data) {
		if err != nil || len(unknown) == pack.MaxPrefetch {
			break
		}
		if t, _ := entry.Mode.Type(); t != object.Tree {
			continue
		}
		id := object.ID(entry.ID)
		if _, inPack := w.index.Row(id); inPack {
			continue
		}
		_, known, err := w.storedSize(ctx, id)
		if err != nil {
			return
		}
		if !known {
			unknown = append(unknown, id)
		}
	}
	w.stored.Prefetch(ctx, unknown)
}
