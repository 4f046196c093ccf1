package pack

import (
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// resolve gives every entry its object, and returns the bases that the pack lacks.
func (c *completer) resolve(base func(object.ID) (object.Object, bool, error)) ([]object.Object, error) {
	c.noteDeltas()
	for i, e := range c.entries {
		if e.header.kind.isDelta() {
			continue
		}
		if err := c.name(i, object.Type(e.header.kind), e.data); err != nil {
			return nil, err
		}
		if err := c.applyAll(c.entries[i]); err != nil {
			return nil, err
		}
	}
	borrowed, err := c.borrow(base)
	if err != nil {
		return nil, err
	}
	if err := c.checkResolved(); err != nil {
		return nil, err
	}
	return c.lacking(borrowed)
}

func (c *completer) noteDeltas() {
	c.byID = make(map[object.ID]int, len(c.entries))
	c.onOffset, c.onID = map[int64][]int{}, map[object.ID][]int{}
	for i, e := range c.entries {
		switch h := e.header; h.kind {
		case ofsDelta:
			c.onOffset[h.baseOffset] = append(c.onOffset[h.baseOffset], i)
		case refDelta:
			c.onID[h.baseID] = append(c.onID[h.baseID], i)
		}
	}
}

func (c *completer) name(i int, t object.Type, data []byte) error {
	o, err := c.format.New(t, data)
	if err != nil {
		return invalid("the %s at offset %d is refused: %w", t, c.entries[i].offset, err)
	}
	if _, seen := c.byID[o.ID]; seen {
		return errDuplicate(o.ID)
	}
	c.byID[o.ID], c.entries[i].object, c.entries[i].data = i, o, nil
	return nil
}

// applyAll resolves every delta that is built on first, however indirectly.
func (c *completer) applyAll(first received) error {
	for stack := []*received{&first}; len(stack) > 0; {
		base := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		waiting := slices.Concat(c.onOffset[base.offset], c.onID[base.object.ID])
		delete(c.onOffset, base.offset)
		delete(c.onID, base.object.ID)
		for _, i := range waiting {
			if err := c.apply(i, base); err != nil {
				return err
			}
			stack = append(stack, &c.entries[i])
		}
	}
	return nil
}

func (c *completer) apply(i int, base *received) error {
	d, err := parseDelta(c.entries[i].data)
	if err != nil {
		return err
	}
	if err := c.charge(&c.expanded, kind(base.object.Type), d.resultSize); err != nil {
		return err
	}
	data, err := d.apply(base.object.Data)
	if err != nil {
		return err
	}
	c.entries[i].root = base.root
	return c.name(i, base.object.Type, data)
}

// borrow asks the repository, once each, for the ids that deltas still wait for.
// One that it lacks may yet come from a delta on another.
func (c *completer) borrow(base func(object.ID) (object.Object, bool, error)) (borrowed []object.Object, err error) {
	for i, e := range c.entries {
		id := e.header.baseID
		if waiting := c.onID[id]; len(waiting) == 0 || waiting[0] != i {
			continue
		}
		o, found, err := base(id)
		if err != nil {
			return nil, err
		}
		if !found {
			continue
		}
		o.ID = id
		if err := c.charge(&c.expanded, kind(o.Type), int64(len(o.Data))); err != nil {
			return nil, err
		}
		if err := c.applyAll(received{object: o, root: id}); err != nil {
			return nil, err
		}
		borrowed = append(borrowed, o)
	}
	return borrowed, nil
}

// checkResolved blames the first unresolved entry. If that is an offset delta,
// no entry lies at its offset: one that did would be earlier, and so resolved.
func (c *completer) checkResolved() error {
	for _, e := range c.entries {
		switch {
		case e.object.ID != object.None:
		case e.header.kind == refDelta:
			return errMissingBase(e.header.baseID)
		default:
			return errNoBaseEntry(e.offset)
		}
	}
	return nil
}

// lacking drops the borrowed objects that the pack turned out to hold itself.
// Its own copy then serves as the base, which works unless that copy is built on
// the borrowed one. It cannot be built on one borrowed earlier: it would have
// been resolved by then, and never borrowed. So no longer cycle is possible.
func (c *completer) lacking(borrowed []object.Object) ([]object.Object, error) {
	for _, o := range borrowed {
		if i, held := c.byID[o.ID]; held && c.entries[i].root == o.ID {
			return nil, errCycle
		}
	}
	return slices.DeleteFunc(borrowed, func(o object.Object) bool {
		_, held := c.byID[o.ID]
		return held
	}), nil
}
