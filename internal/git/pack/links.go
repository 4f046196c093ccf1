package pack

import (
	"encoding/binary"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Links calls yield for every link of every commit, tree and tag in the pack,
// until it returns an error. An object's links come together; objects come in no
// set order. Beyond a small record per object, memory is bounded.
func (p Pack) Links(yield func(from object.ID, link object.Link) error) error {
	return p.eachParsed(newLinker(p.Index, yield, false).visit)
}

// DistinctLinks is Links without most of the repeats: it yields every link at
// least once, but not from every object that has it. Each version of a directory
// repeats nearly all of the last, so this is the one for checking connectivity.
func (p Pack) DistinctLinks(yield func(from object.ID, link object.Link) error) error {
	return p.eachParsed(newLinker(p.Index, yield, true).visit)
}

// eachParsed visits every object but the blobs.
func (p Pack) eachParsed(visit func(object.Object) error) error {
	w := p.NewWalker()
	defer w.Close()
	entries, err := w.reader.survey(func(row int) bool { return p.Index.typeAt(row) != object.Blob })
	if err != nil {
		return err
	}
	order, err := entries.byFamily()
	if err != nil {
		return err
	}
	for _, e := range order {
		o, err := w.Read(e.row)
		if err != nil {
			return err
		}
		if err := visit(o); err != nil {
			return err
		}
	}
	return nil
}

// linker yields the links of one object after another.
type linker struct {
	format      object.Format
	yield       func(object.ID, object.Link) error
	skipRepeats bool
	// recent finds repeats among tree entries, and saves allocating their ids
	// again. A link has one place in it, which it takes from whichever was there.
	recent []object.Link
}

func newLinker(x *Index, yield func(object.ID, object.Link) error, skipRepeats bool) *linker {
	size := 16
	for size < min(x.Len(), 1<<16) {
		size *= 2
	}
	return &linker{format: x.format, yield: yield, skipRepeats: skipRepeats, recent: make([]object.Link, size)}
}

func (l *linker) visit(o object.Object) error {
	if o.Type == object.Tree {
		return l.visitTree(o)
	}
	for link, err := range l.format.Links(o) {
		if err != nil {
			return invalid("%w", err)
		}
		if err := l.yield(o.ID, link); err != nil {
			return err
		}
	}
	return nil
}

func (l *linker) visitTree(tree object.Object) error {
	for entry, err := range l.format.Entries(tree.Data) {
		if err != nil {
			return invalid("tree %s is malformed: %w", tree.ID, err)
		}
		t, ok := entry.Mode.Type()
		if !ok {
			continue
		}
		link := &l.recent[int(binary.LittleEndian.Uint16(entry.ID))&(len(l.recent)-1)]
		if link.Type != t || string(link.ID) != string(entry.ID) {
			*link = object.Link{ID: object.ID(entry.ID), Type: t}
		} else if l.skipRepeats {
			continue
		}
		if err := l.yield(tree.ID, *link); err != nil {
			return err
		}
	}
	return nil
}
