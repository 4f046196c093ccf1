// Package ancestry tells whether one commit descends from another.
package ancestry

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Read returns a commit of a closed set.
type Read func(object.ID) (object.Object, error)

type commit struct {
	time    int64
	parents []object.ID
	// below says that it is the target or one of its ancestors.
	below bool
}

// Reaches reports whether target is tip or one of its ancestors.
//
// It walks down from both, newest first. No path from tip to target passes through
// an ancestor of target, so the answer is no once only those are left. Dates choose
// the order and so the cost, but never the answer.
func Reaches(f object.Format, read Read, tip, target object.ID) (bool, error) {
	w := &walk{format: f, read: read, seen: map[object.ID]*commit{}}
	if err := w.add(target, true); err != nil {
		return false, err
	}
	for next, below := []object.ID{tip}, false; ; {
		if !below && slices.Contains(next, target) {
			return true, nil
		}
		for _, id := range next {
			if err := w.add(id, below); err != nil {
				return false, err
			}
		}
		if !slices.ContainsFunc(w.waiting, func(c *commit) bool { return !c.below }) {
			return false, nil
		}
		newest := w.waiting[len(w.waiting)-1]
		next, below, w.waiting = newest.parents, newest.below, w.waiting[:len(w.waiting)-1]
	}
}

type walk struct {
	format  object.Format
	read    Read
	seen    map[object.ID]*commit
	waiting []*commit // Oldest first.
}

func (w *walk) add(id object.ID, below bool) error {
	if c := w.seen[id]; c != nil {
		c.below = c.below || below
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
	c := &commit{time: committed(o.Data), parents: parents, below: below}
	i, _ := slices.BinarySearchFunc(w.waiting, c, func(a, b *commit) int { return cmp.Compare(a.time, b.time) })
	w.seen[id], w.waiting = c, slices.Insert(w.waiting, i, c)
	return nil
}

// committed is zero for a date that cannot be read.
func committed(data []byte) int64 {
	_, line, _ := bytes.Cut(data, []byte("\ncommitter "))
	_, date, _ := bytes.Cut(line, []byte("> "))
	seconds, _, _ := bytes.Cut(date, []byte(" "))
	n, _ := strconv.ParseInt(string(seconds), 10, 64)
	return n
}
