// Package merge merges trees in process, whenever the result is certain to be that of "git merge-tree".
//
// Splice takes each entry from the side that changed it. It leaves two things to git. If both sides
// edited a file, it asks for the merged text. If a rename could matter, or the sides disagree about more
// than a file's text, it asks for the whole merge.
package merge

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// ErrNeedsFullMerge means that only git can merge the trees, or tell that they conflict.
var ErrNeedsFullMerge = errors.New("git must merge the whole trees")

// Versions are the three versions of a file or a tree that a merge starts from. A side that lacks it has object.None.
type Versions struct {
	Base, Ours, Theirs object.ID
}

// File is a file whose text both sides have edited.
type File struct {
	Path string
	Versions
}

// Splicer merges trees.
type Splicer struct {
	Format object.Format
	// Read returns a tree.
	Read func(object.ID) (object.Object, error)
	// Write is given each tree that Splice makes, after its subtrees.
	Write func(object.Object)
	// Texts has the blobs that git has merged so far.
	Texts map[Versions]object.ID
}

// Splice merges three root trees. If it returns any files, there is no result yet: the caller must add
// their merged texts to Texts, and call it again.
//
// Like git, it writes the root afresh even if only one side changed it. That gives another tree if an old
// one has modes that git no longer writes.
func (s Splicer) Splice(trees Versions) (merged object.ID, unmerged []File, err error) {
	run := splice{Splicer: s}
	data, err := run.mergeDir("", trees)
	if err != nil || len(run.unmerged) > 0 {
		return object.None, run.unmerged, err
	}
	merged, err = run.write(data, trees)
	return merged, nil, err
}

// splice is one call of Splice.
type splice struct {
	Splicer
	unmerged []File
}

// mergeDir returns the data of the merged directory. dir is empty or ends with a slash.
func (s *splice) mergeDir(dir string, trees Versions) (merged []byte, err error) {
	entries, err := s.readEntries(trees)
	if err != nil {
		return nil, err
	}
	merged = make([]byte, 0, max(len(entries.ours), len(entries.theirs)))
	added := map[string]bool{}
	for !entries.done() {
		name, base, ours, theirs, err := entries.next()
		if err != nil {
			return nil, err
		}
		result, err := s.mergeEntry(dir, name, base, ours, theirs)
		if err != nil {
			return nil, err
		}
		if !base.exists() {
			if added[string(name)] {
				return nil, ErrNeedsFullMerge // One side added a file, and the other a directory of the same name.
			}
			added[string(name)] = true
		}
		merged = result.appendTo(merged, name)
	}
	return merged, nil
}

func (s *splice) mergeEntry(dir string, name []byte, base, ours, theirs entry) (entry, error) {
	switch {
	case ours.equals(base):
		return theirs, nil
	case theirs.equals(base):
		return ours, nil
	case !ours.exists() || !theirs.exists():
		// The side that removed it may have renamed it. Git then carries over the other side's change,
		// which for a directory includes the files that were added to it.
		return entry{}, ErrNeedsFullMerge
	case ours.mode == object.ModeDir:
		return s.mergeSubdir(dir+string(name)+"/", versionsOf(base, ours, theirs))
	case ours.equals(theirs):
		return ours, nil
	case !base.isRegularFile() || !ours.isRegularFile() || !theirs.isRegularFile():
		return entry{}, ErrNeedsFullMerge
	}
	merged := entry{mode: ours.mode, id: []byte(s.mergeText(dir+string(name), versionsOf(base, ours, theirs)))}
	if ours.mode == base.mode {
		merged.mode = theirs.mode
	}
	return merged, nil
}

func (s *splice) mergeSubdir(dir string, trees Versions) (entry, error) {
	data, err := s.mergeDir(dir, trees)
	if err != nil || len(data) == 0 || len(s.unmerged) > 0 {
		return entry{}, err
	}
	id, err := s.write(data, trees)
	return entry{mode: object.ModeDir, id: []byte(id)}, err
}

// mergeText returns the merged blob, or object.None if git is still to make it.
func (s *splice) mergeText(path string, blobs Versions) object.ID {
	switch {
	case blobs.Ours == blobs.Base, blobs.Ours == blobs.Theirs:
		return blobs.Theirs
	case blobs.Theirs == blobs.Base:
		return blobs.Ours
	}
	merged, known := s.Texts[blobs]
	if !known {
		s.unmerged = append(s.unmerged, File{path, blobs})
	}
	return merged
}

// write returns the id of a merged directory. It passes the tree to Write unless a side has it already.
func (s *splice) write(data []byte, trees Versions) (object.ID, error) {
	tree, err := s.Format.New(object.Tree, data)
	if err != nil {
		return object.None, fmt.Errorf("hash a merged tree: %w", err)
	}
	if tree.ID != trees.Ours && tree.ID != trees.Theirs {
		s.Write(tree)
	}
	return tree.ID, nil
}

// entry is a tree's entry without its name. It is zero if the tree has no such entry.
type entry struct {
	mode object.Mode // As git reads it, which for an old tree is not always as it is stored.
	id   []byte
}

func (e entry) exists() bool { return len(e.id) > 0 }

func (e entry) equals(other entry) bool { return e.mode == other.mode && bytes.Equal(e.id, other.id) }

func (e entry) isRegularFile() bool {
	return e.mode == object.ModeFile || e.mode == object.ModeExecutable
}

func (e entry) appendTo(tree, name []byte) []byte {
	if !e.exists() {
		return tree
	}
	tree = strconv.AppendUint(tree, uint64(e.mode), 8)
	tree = append(tree, ' ')
	tree = append(tree, name...)
	tree = append(tree, 0)
	return append(tree, e.id...)
}

func versionsOf(base, ours, theirs entry) Versions {
	return Versions{object.ID(base.id), object.ID(ours.id), object.ID(theirs.id)}
}
