package quarantine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/stock"
)

// minComparedBytes is how large a pack's trees must be together for a comparison with their old
// versions to pay. Smaller ones have so few links that looking them all up reads less.
const minComparedBytes = 512

// linkCheck checks that every link of a small pack leads to a visible object of the right type.
//
// A new tree repeats nearly all entries of its old version, which is the same directory in the commit's
// first parent. Those entries need no lookup if the old version is trusted: it is stored and visible, or it
// has passed this check. A hidden tree is never compared, since the outcome could reveal its entries.
type linkCheck struct {
	objects Union
	format  object.Format
	sent    map[object.ID]object.Object
	checked map[object.ID]bool
	// old reads the old versions that are stored. It is nil if they are not worth reading.
	old *limitedTrees
}

func checkLinks(ctx context.Context, f object.Format, objects Union, sent []object.Object) error {
	c := &linkCheck{objects: objects, format: f, sent: map[object.ID]object.Object{}, checked: map[object.ID]bool{}}
	treeBytes := 0
	for _, o := range sent {
		c.sent[o.ID] = o
		if o.Type == object.Tree {
			treeBytes += len(o.Data)
		}
	}
	if treeBytes >= minComparedBytes {
		c.old = newLimitedTrees(objects.Base.Unchecked)
	}
	// Commits come first, because they lead to their trees together with the old versions.
	for _, t := range []object.Type{object.Commit, object.Tag, object.Tree} {
		for _, o := range sent {
			if o.Type != t {
				continue
			}
			if err := c.check(ctx, o.ID, object.None); err != nil {
				return err
			}
		}
	}
	return nil
}

// check checks an object, unless it is not in the pack or has been checked. old is None, or a trusted tree.
func (c *linkCheck) check(ctx context.Context, id, old object.ID) error {
	o, isSent := c.sent[id]
	if !isSent || c.checked[id] {
		return nil
	}
	c.checked[id] = true
	if o.Type == object.Tree {
		return c.checkTree(ctx, o, old)
	}
	var links []object.Link
	for link, err := range c.format.Links(o) {
		if err != nil {
			return errMalformed(o, err)
		}
		links = append(links, link)
	}
	if err := c.lookUp(ctx, o, links); err != nil || o.Type != object.Commit || len(links) < 2 {
		return err
	}
	return c.checkChanges(ctx, links[0].ID, links[1].ID)
}

// checkChanges checks a commit's tree against the tree of its parent, which is known to be visible.
func (c *linkCheck) checkChanges(ctx context.Context, tree, parent object.ID) error {
	if err := c.check(ctx, parent, object.None); err != nil {
		return err
	}
	data, err := c.readOld(ctx, parent)
	if err != nil {
		return err
	}
	old, _, _ := c.format.CutID(data, "tree ")
	if err := c.check(ctx, old, object.None); err != nil { // That of a commit without parents is still unchecked.
		return err
	}
	return c.check(ctx, tree, old)
}

func (c *linkCheck) checkTree(ctx context.Context, tree object.Object, old object.ID) error {
	oldData, err := c.readOld(ctx, old)
	if err != nil {
		return err
	}
	var links []object.Link
	var oldVersions []object.ID
	for entry, err := range c.format.Entries(tree.Data) {
		if err != nil {
			return errMalformed(tree, err)
		}
		var before object.Entry
		_, before, oldData = object.CutEntry(oldData, entry)
		t, isLink := entry.Mode.Type()
		if !isLink || before.Mode == entry.Mode && bytes.Equal(before.ID, entry.ID) {
			continue
		}
		links = append(links, object.Link{ID: object.ID(entry.ID), Type: t})
		oldVersions = append(oldVersions, object.ID(before.ID))
	}
	if err := c.lookUp(ctx, tree, links); err != nil {
		return err
	}
	for i, link := range links {
		if link.Type != object.Tree {
			continue
		}
		if err := c.check(ctx, link.ID, oldVersions[i]); err != nil {
			return err
		}
	}
	return nil
}

// readOld returns the data of a trusted commit or tree. It returns nothing for None, or if reading costs too much.
func (c *linkCheck) readOld(ctx context.Context, id object.ID) ([]byte, error) {
	if o, isSent := c.sent[id]; isSent || c.old == nil || id == object.None {
		return o.Data, nil
	}
	o, _, err := c.old.Read(ctx, id, maxSmallExpanded)
	if errors.Is(err, pack.ErrDeclined) {
		c.old = nil
		return nil, nil
	}
	return o.Data, err
}

// lookUp checks some of an object's links.
func (c *linkCheck) lookUp(ctx context.Context, o object.Object, links []object.Link) error {
	for batch := range slices.Chunk(links, pack.MaxPrefetch) {
		c.prefetch(ctx, batch)
		for _, link := range batch {
			switch t, ok, err := c.objects.TypeIfVisible(ctx, link.ID); {
			case err != nil:
				return err
			case !ok:
				return fmt.Errorf("%w: %s %s needs %s %s, which is neither in the pack nor in the repository",
					stock.ErrBrokenLink, o.Type, o.ID, link.Type, link.ID)
			case t != link.Type:
				return fmt.Errorf("%w: %s %s expects %s to be a %s, but it is a %s", pack.ErrInvalid, o.Type, o.ID, link.ID, link.Type, t)
			}
		}
	}
	return nil
}

func (c *linkCheck) prefetch(ctx context.Context, links []object.Link) {
	stored := c.objects.Base.Unchecked
	if !stored.IsCold() {
		return
	}
	var ids []object.ID
	for _, link := range links {
		if _, isSent := c.sent[link.ID]; !isSent {
			ids = append(ids, link.ID)
		}
	}
	stored.PrefetchTypes(ctx, ids)
}

func errMalformed(o object.Object, err error) error {
	return fmt.Errorf("%w: object %s: %w", pack.ErrInvalid, o.ID, err)
}
