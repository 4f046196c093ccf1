// Package ancestry tells how two commits are related. It needs only a way to read commits, so it also
// works on those that are in no stored pack yet.
package ancestry

import (
	"cmp"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Read returns a commit. All its ancestors must be readable too.
type Read func(object.ID) (object.Object, error)

type commit struct {
	time    int64
	parents []object.ID
	// belowTarget says that the commit is the target or one of its ancestors.
	belowTarget bool
}

// Reaches reports whether target is tip or one of its ancestors.
//
// It follows the parents of both, newest first. No path from tip to target passes through an
// ancestor of target, so the answer is no once only those are left. Dates choose the order and so
// the cost, but never the answer.
func Reaches(f object.Format, read Read, tip, target object.ID) (bool, error) {
	w := &walk{format: f, read: read, seen: map[object.ID]*commit{}}
	if err := w.add(target, true); err != nil {
		return false, err
	}
	next := []object.ID{tip}
	belowTarget := false
	for {
		if !belowTarget && slices.Contains(next, target) {
			return true, nil
		}
		for _, id := range next {
			if err := w.add(id, belowTarget); err != nil {
				return false, err
			}
		}
		if !slices.ContainsFunc(w.queue, func(c *commit) bool { return !c.belowTarget }) {
			return false, nil
		}
		newest := w.queue[len(w.queue)-1]
		w.queue = w.queue[:len(w.queue)-1]
		next = newest.parents
		belowTarget = newest.belowTarget
	}
}

type walk struct {
	format object.Format
	read   Read
	seen   map[object.ID]*commit
	queue  []*commit // The commits whose parents are not yet added, oldest first.
}

func (w *walk) add(id object.ID, belowTarget bool) error {
	if c := w.seen[id]; c != nil {
		c.belowTarget = c.belowTarget || belowTarget
		return nil
	}
	o, err := w.read(id)
	if err != nil {
		return err
	}
	_, parents, err := w.format.TreeAndParents(o)
	if err != nil {
		return err
	}
	c := &commit{time: object.CommitTime(o.Data), parents: parents, belowTarget: belowTarget}
	i, _ := slices.BinarySearchFunc(w.queue, c, func(a, b *commit) int { return cmp.Compare(a.time, b.time) })
	w.seen[id] = c
	w.queue = slices.Insert(w.queue, i, c)
	return nil
}
