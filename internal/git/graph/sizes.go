package graph

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/treesize"
)

const (
	// maxTreeSizes is the most trees whose sizes a graph file has. They then take about half a MiB.
	maxTreeSizes = 1 << 14
	// sizeCountSize is the length of the count that ends a graph file.
	sizeCountSize = 4
)

// addTreeSizes ends the file with the sizes of the trees of tip. If that is not among the pack's commits, it
// takes the first of those, which is the newest.
func (b *builder) addTreeSizes(ctx context.Context, commits []pack.Number, tip object.ID) error {
	if len(commits) == 0 {
		b.data = binary.BigEndian.AppendUint32(b.data, 0)
		return nil
	}
	n, err := b.Number(ctx, tip)
	if err != nil {
		return err
	}
	commit, err := b.Commit(ctx, commits[max(slices.Index(commits, n), 0)])
	if err != nil {
		return err
	}
	root, err := b.IDOf(ctx, commit.Tree)
	if err != nil {
		return err
	}
	trees, err := treesize.Measure(ctx, b.Format(), root, b.History, maxTreeSizes)
	if err != nil {
		return err
	}
	for _, tree := range trees {
		b.data = append(b.data, tree.ID...)
		b.data = append(b.data, tree.Record[:]...)
	}
	b.data = binary.BigEndian.AppendUint32(b.data, uint32(len(trees)))
	return nil
}

// TreeSize returns the size of a tree, if the graph file has it. That spares the first push to a node
// from reading every directory that it leaves unchanged.
func (h *History) TreeSize(ctx context.Context, tree object.ID) (_ treesize.Record, found bool, _ error) {
	if h.file == nil {
		return treesize.Record{}, false, nil
	}
	record, found, err := h.file.treeSize(ctx, tree)
	return record, found, h.dropFileIfUnreadable(err)
}

func (f *file) sizeRowSize() int { return f.idSize + treesize.RecordSize }

func (f *file) treeSize(ctx context.Context, tree object.ID) (_ treesize.Record, found bool, _ error) {
	if f.sizes == nil {
		span, err := f.findSizes(ctx)
		if err != nil {
			return treesize.Record{}, false, err
		}
		f.reader.Prefetch(ctx, span)
		if f.sizes, err = f.reader.At(ctx, span.Start, int(span.End-span.Start)); err != nil {
			return treesize.Record{}, false, err
		}
	}
	rowSize := f.sizeRowSize()
	row, found := sort.Find(len(f.sizes)/rowSize, func(row int) int {
		return bytes.Compare([]byte(tree), f.sizes[row*rowSize:][:f.idSize])
	})
	if !found {
		return treesize.Record{}, false, nil
	}
	return treesize.Record(f.sizes[row*rowSize+f.idSize:]), true, nil
}

// findSizes returns where the sizes of trees are. The filters end where they begin.
func (f *file) findSizes(ctx context.Context) (ranged.Span, error) {
	if f.sizesSpan.End > 0 {
		return f.sizesSpan, nil
	}
	end := f.reader.Size() - sizeCountSize
	f.reader.Prefetch(ctx, ranged.Span{Start: end, End: f.reader.Size()})
	if err := f.open(ctx); err != nil {
		return ranged.Span{}, err
	}
	count, err := f.reader.Uint32(ctx, end)
	if err != nil {
		return ranged.Span{}, err
	}
	start := end - int64(count)*int64(f.sizeRowSize())
	if count > maxTreeSizes || start < f.recordOffset(f.count)+int64(f.count)*filterSize {
		return ranged.Span{}, errBadFile
	}
	f.sizesSpan = ranged.Span{Start: start, End: end}
	return f.sizesSpan, nil
}
