package treesize

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// maxTreeObject is above the size of any tree that a push could have stored.
const maxTreeObject = 1 << 30

// Stored reads the objects that a repository already has.
type Stored interface {
	Read(ctx context.Context, id object.ID, limit int64) (object.Object, bool, error)
	// TreeSize returns the size of a tree, if one from Measure was stored.
	TreeSize(ctx context.Context, tree object.ID) (_ Record, found bool, _ error)
	// IsCold reports whether reads have been slow, so that it pays to Prefetch the objects that will be read.
	IsCold() bool
	Prefetch(ctx context.Context, ids []object.ID)
}

// CheckPack checks every tree that was sent in a pack, whether or not anything links to it, and
// every tree that one of its commits or tags names. The pack's links must have been checked.
//
// The objects from offset sentEnd on are stored ones that were appended as delta bases. They are
// left out, since the commit that removes an oversized tree is often sent as a delta on that tree
// or its commit.
func (c *Checker) CheckPack(ctx context.Context, f object.Format, p pack.Pack, sentEnd int64, stored Stored) error {
	w := c.newWalk(f, stored)
	w.index = p.Index
	w.packedSizes = make([]size, p.Index.Len())
	w.pack = p.NewWalker()
	defer w.pack.Close()
	// Commits come first. Following them reads trees in the order that their deltas were made for.
	for _, t := range []object.Type{object.Commit, object.Tag, object.Tree} {
		for _, row := range p.Index.RowsBefore(sentEnd, t) {
			if err := w.checkSent(ctx, row); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckStored checks one stored tree.
func (c *Checker) CheckStored(ctx context.Context, f object.Format, tree object.ID, stored Stored) error {
	w := c.newWalk(f, stored)
	return w.checkRoot(ctx, object.Object{ID: tree, Type: object.Tree}, tree)
}

// walk is the state of one check, which ends at its first error.
type walk struct {
	*Checker
	format object.Format
	stored Stored
	// index and pack are nil if there is no pack.
	index *pack.Index
	pack  *pack.Walker

	// These are the sizes found so far: by row for the pack's trees, and by id for the others.
	packedSizes []size
	storedSizes map[object.ID]size
	// cacheBudget is how many more sizes cacheWithinBudget may add to the cache.
	cacheBudget int

	// path leads to the current entry, and openBytes is the size of the trees on it.
	path      [][]byte
	openBytes int
}

func (c *Checker) newWalk(f object.Format, stored Stored) *walk {
	return &walk{Checker: c, format: f, stored: stored, storedSizes: map[object.ID]size{}, cacheBudget: maxCachedPerCheck}
}

func (w *walk) checkSent(ctx context.Context, row int) error {
	if w.packedSizes[row].entries > 0 {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	o, err := w.pack.Read(row)
	if err != nil {
		return err
	}
	if o.Type == object.Tree {
		return w.checkRoot(ctx, o, o.ID)
	}
	for link, err := range w.format.Links(o) {
		if err != nil {
			return fmt.Errorf("%w: %w", pack.ErrInvalid, err)
		}
		if link.Type == object.Tree {
			return w.checkRoot(ctx, o, link.ID)
		}
	}
	return nil
}

// checkRoot checks a tree. An error names owner, which is that tree, or a commit or tag that links
// to it.
func (w *walk) checkRoot(ctx context.Context, owner object.Object, tree object.ID) error {
	_, err := w.sizeOf(ctx, []byte(tree), true)
	if errors.Is(err, ErrLimit) {
		return fmt.Errorf("%s %s is refused because %w (at %.120q)", owner.Type, owner.ID, err, bytes.Join(w.path, []byte("/")))
	}
	return err
}

// sizeOf finds the size of a tree. fromPack says that an object of the pack links to it.
func (w *walk) sizeOf(ctx context.Context, id []byte, fromPack bool) (size, error) {
	if row, ok := w.index.Row(object.ID(id)); ok {
		return w.sizeOfPacked(ctx, row)
	}
	return w.sizeOfStored(ctx, object.ID(id), fromPack)
}

func (w *walk) sizeOfPacked(ctx context.Context, row int) (size, error) {
	if known := w.packedSizes[row]; known.entries > 0 {
		return known, nil
	}
	tree, err := w.pack.Read(row)
	if err != nil || len(tree.Data) == 0 {
		return size{}, err
	}
	s, err := w.measure(ctx, tree, true)
	if err != nil {
		return size{}, err
	}
	w.packedSizes[row] = s
	w.cacheWithinBudget(tree.ID, s)
	return s, nil
}

func (w *walk) sizeOfStored(ctx context.Context, id object.ID, fromPack bool) (size, error) {
	if known, ok, err := w.storedSize(ctx, id); err != nil || ok {
		return known, err
	}
	tree, found, err := w.stored.Read(ctx, id, maxTreeObject)
	if err != nil {
		return size{}, err
	}
	if !found {
		return size{}, fmt.Errorf("the repository lacks tree %s, which another object links to", id)
	}
	s, err := w.measure(ctx, tree, false)
	if err != nil {
		return size{}, err
	}
	w.storedSizes[id] = s
	if fromPack {
		w.cache.Put(id, s) // The next push is likely to link to it too.
	} else {
		w.cacheWithinBudget(id, s)
	}
	return s, nil
}

func (w *walk) cacheWithinBudget(id object.ID, s size) {
	if w.cacheBudget > 0 {
		w.cacheBudget--
		w.cache.Put(id, s)
	}
}

// measure adds up a tree's entries. After an error, w.path leads to the entry that caused it.
func (w *walk) measure(ctx context.Context, tree object.Object, inPack bool) (size, error) {
	if err := ctx.Err(); err != nil {
		return size{}, err
	}
	w.openBytes += len(tree.Data)
	if w.openBytes > MaxTreeBytes { // This bounds the memory, before the sizes below are known.
		return size{}, errTreeBytes
	}
	if w.stored.IsCold() {
		w.prefetchSubtrees(ctx, tree)
	}
	total := size{treeBytes: uint32(len(tree.Data))}
	for entry, err := range w.format.Entries(tree.Data) {
		if err != nil {
			return size{}, fmt.Errorf("%w: tree %s is malformed: %w", pack.ErrInvalid, tree.ID, err)
		}
		w.path = append(w.path, entry.Name)
		below, err := w.sizeBelow(ctx, entry, inPack)
		if err == nil {
			err = total.add(entry.Name, below)
		}
		if err != nil {
			return size{}, err
		}
		w.path = w.path[:len(w.path)-1]
	}
	w.openBytes -= len(tree.Data)
	return total, nil
}

// sizeBelow checks an entry, and returns the size of its tree, or zero if it is not a directory.
func (w *walk) sizeBelow(ctx context.Context, entry object.Entry, inPack bool) (size, error) {
	t, _ := entry.Mode.Type()
	switch {
	case len(entry.Name) > MaxName && !w.allowLongNames:
		return size{}, ErrLongName
	case len(w.path) > MaxDepth: // This bounds the recursion.
		return size{}, errDepth
	case t == object.Tree:
		return w.sizeOf(ctx, entry.ID, inPack)
	}
	return size{}, nil
}
