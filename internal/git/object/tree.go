package object

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
)

// Mode is the file mode of a tree entry.
type Mode uint32

// The modes that Git writes.
const (
	ModeDir        Mode = 0o040000
	ModeFile       Mode = 0o100644
	ModeExecutable Mode = 0o100755
	ModeSymlink    Mode = 0o120000
	ModeSubmodule  Mode = 0o160000
)

// Type returns the type of the object that an entry of this mode names. It returns false for a
// submodule, whose commit is in another repository. Like Git, it treats every unknown mode as a
// submodule.
func (m Mode) Type() (Type, bool) {
	const fileTypeMask = 0o170000
	switch m & fileTypeMask {
	case ModeDir:
		return Tree, true
	case ModeFile & fileTypeMask, ModeSymlink:
		return Blob, true
	}
	return 0, false
}

// Canonical returns the mode that Git reads this one as, which is one of the constants. Old trees have others.
func (m Mode) Canonical() Mode {
	t, isLink := m.Type()
	switch {
	case !isLink:
		return ModeSubmodule
	case t == Tree:
		return ModeDir
	case m&ModeSymlink == ModeSymlink:
		return ModeSymlink
	case m&0o100 != 0:
		return ModeExecutable
	}
	return ModeFile
}

// Entry is one entry of a tree. Its slices point into the tree's data.
type Entry struct {
	Mode   Mode
	Digits uint32 // how many digits the mode has, leading zeros included
	Name   []byte
	ID     []byte
}

var errBadEntry = errors.New("an entry is not a mode, a name and an id")

// Entries yields the entries of a tree in stored order, and stops after an error.
func (f Format) Entries(tree []byte) iter.Seq2[Entry, error] {
	idSize := f.Size()
	return func(yield func(Entry, error) bool) {
		for rest := tree; len(rest) > 0; {
			entry, err := FirstEntry(rest, idSize)
			if !yield(entry, err) || err != nil {
				return
			}
			rest = rest[entry.Size():]
		}
	}
}

// FirstEntry returns the entry that some of a tree's data begins with.
func FirstEntry(data []byte, idSize int) (Entry, error) {
	mode, digits := parseMode(data)
	rest := data[digits:]
	nul := bytes.IndexByte(rest, 0)
	end := nul + 1 + idSize
	if digits == 0 || nul < 2 || rest[0] != ' ' || end > len(rest) {
		return Entry{}, errBadEntry
	}
	return Entry{Mode: mode, Digits: uint32(digits), Name: rest[1:nul], ID: rest[nul+1 : end]}, nil
}

// Size returns how many bytes the entry takes in its tree.
func (e Entry) Size() int { return int(e.Digits) + len(" ") + len(e.Name) + len("\x00") + len(e.ID) }

// Compare orders entries as a tree does: by name, with a slash after the name of a directory. It returns 0
// only for the same name, if both are directories or neither is.
func (e Entry) Compare(other Entry) int {
	shared := min(len(e.Name), len(other.Name))
	return cmp.Or(
		bytes.Compare(e.Name[:shared], other.Name[:shared]),
		cmp.Compare(e.sortByte(shared), other.sortByte(shared)),
		cmp.Compare(len(e.Name), len(other.Name)), // An old tree may have a name with a slash in it.
	)
}

func (e Entry) sortByte(i int) byte {
	if i < len(e.Name) {
		return e.Name[i]
	}
	if t, _ := e.Mode.Type(); t == Tree {
		return '/'
	}
	return 0
}

func parseMode(text []byte) (mode Mode, digits int) {
	for ; digits < len(text) && text[digits]-'0' < 8; digits++ {
		mode = mode<<3 | Mode(text[digits]-'0')
	}
	return mode, digits
}

// CutEntry splits a tree's data around the entry with wanted's name. found is the zero Entry if there is none. A
// file does not match a directory of the same name. The search stops at a malformed entry, with which the last
// result then begins.
func CutEntry(tree []byte, wanted Entry) (before []byte, found Entry, after []byte) {
	for after = tree; len(after) > 0; {
		next, err := FirstEntry(after, len(wanted.ID))
		order := next.Compare(wanted)
		if err != nil || order > 0 {
			break
		}
		if order == 0 {
			return tree[:len(tree)-len(after)], next, after[next.Size():]
		}
		after = after[next.Size():]
	}
	return tree[:len(tree)-len(after)], Entry{}, after
}
