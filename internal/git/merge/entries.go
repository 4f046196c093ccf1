package merge

import (
	"bytes"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// entries reads three versions of a directory side by side. A file and a directory of the same name are
// different entries.
type entries struct {
	idSize int
	// These are the parts of the trees that are still to be read.
	base, ours, theirs []byte
	// last is the entry that next returned before.
	last object.Entry
}

func (s *splice) readEntries(trees Versions) (e entries, err error) {
	read := func(id object.ID) []byte {
		if id == object.None || err != nil {
			return nil
		}
		var tree object.Object
		tree, err = s.Read(id)
		return tree.Data
	}
	e = entries{idSize: s.Format.Size(), base: read(trees.Base), ours: read(trees.Ours), theirs: read(trees.Theirs)}
	return e, err
}

func (e *entries) done() bool { return len(e.base)+len(e.ours)+len(e.theirs) == 0 }

// next returns the next name in sort order, with its entry in each version. It fails with ErrNeedsFullMerge for a tree
// that is malformed or unsorted.
func (e *entries) next() (name []byte, base, ours, theirs entry, err error) {
	first, unchanged := e.takeUnchanged()
	if unchanged {
		base = entry{first.Mode.Canonical(), first.ID}
		ours = base
		theirs = base
	} else {
		first, err = e.first()
		base = e.take(&e.base, first)
		ours = e.take(&e.ours, first)
		theirs = e.take(&e.theirs, first)
	}
	if err != nil || e.last.Name != nil && first.Compare(e.last) <= 0 {
		return nil, base, ours, theirs, ErrNeedsFullMerge
	}
	e.last = first
	return first.Name, base, ours, theirs, nil
}

// takeUnchanged removes the first entry if it is the same in all versions, as most are. It parses only one of them.
func (e *entries) takeUnchanged() (object.Entry, bool) {
	first, err := object.FirstEntry(e.base, e.idSize)
	if err != nil {
		return first, false
	}
	stored := e.base[:first.Size()]
	if !bytes.HasPrefix(e.ours, stored) || !bytes.HasPrefix(e.theirs, stored) {
		return first, false
	}
	e.base = e.base[len(stored):]
	e.ours = e.ours[len(stored):]
	e.theirs = e.theirs[len(stored):]
	return first, true
}

// first returns the entry that sorts first among those that the versions begin with.
func (e *entries) first() (first object.Entry, _ error) {
	for _, rest := range [][]byte{e.base, e.ours, e.theirs} {
		if len(rest) == 0 {
			continue
		}
		candidate, err := object.FirstEntry(rest, e.idSize)
		if err != nil {
			return first, err
		}
		if first.Name == nil || candidate.Compare(first) < 0 {
			first = candidate
		}
	}
	return first, nil
}

// take removes the wanted entry from the start of a version, if it is there.
func (e *entries) take(rest *[]byte, wanted object.Entry) entry {
	found, err := object.FirstEntry(*rest, e.idSize)
	if err != nil || found.Compare(wanted) != 0 {
		return entry{}
	}
	*rest = (*rest)[found.Size():]
	return entry{found.Mode.Canonical(), found.ID}
}
