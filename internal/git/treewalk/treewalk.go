// Package treewalk compares and lists stored trees, in the way that git does.
package treewalk

import (
	"bytes"
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// maxRemembered bounds the pairs of directories that one call of Differ remembers.
const maxRemembered = 1 << 16

// Reader reads the trees of a Set. It fails with pack.ErrDeclined at a tree of over MaxSize bytes.
type Reader struct {
	*pack.Set
	MaxSize int64
}

// Tree returns the data of a tree that something links to. None stands for the empty tree.
func (r Reader) Tree(ctx context.Context, id object.ID) ([]byte, error) {
	if err := ctx.Err(); err != nil || id == object.None {
		return nil, err
	}
	tree, found, err := r.Read(ctx, id, r.MaxSize)
	if err == nil && !found {
		err = pack.MissingObject(id)
	}
	return tree.Data, err
}

func errMalformed(err error) error { return fmt.Errorf("a stored tree is malformed: %w", err) }

// Subtree returns the id of the directory that a tree's data has under a name, or None.
func (r Reader) Subtree(data []byte, name string) (object.ID, error) {
	for entry, err := range r.Format().Entries(data) {
		if err != nil {
			return object.None, errMalformed(err)
		}
		if string(entry.Name) == name && isTree(entry) {
			return object.ID(entry.ID), nil
		}
	}
	return object.None, nil
}

func isTree(entry object.Entry) bool { return entry.Mode.Canonical() == object.ModeDir }

// Change is an entry that differs between two versions of a directory. One side is zero if that version
// lacks the entry. A file that is replaced by a directory makes two changes.
type Change struct{ Old, New object.Entry }

// Entry returns a side that exists.
func (c Change) Entry() object.Entry {
	if c.New.Name == nil {
		return c.Old
	}
	return c.New
}

// isAlong reports whether the entry is on the way to a path, or is that path. Any entry is, if there are no names.
func (c Change) isAlong(path []string) bool {
	return len(path) == 0 || string(c.Entry().Name) == path[0] && (len(path) == 1 || isTree(c.Entry()))
}

// Changes compares the data of two versions of a directory, without looking into subdirectories.
func (r Reader) Changes(before, after []byte) (changes []Change, err error) {
	if bytes.Equal(before, after) {
		return nil, nil
	}
	idSize := r.Format().Size()
	for len(before) > 0 || len(after) > 0 {
		if size := bytes.IndexByte(after, 0) + 1 + idSize; size <= len(after) && bytes.HasPrefix(before, after[:size]) {
			before = before[size:]
			after = after[size:]
			continue
		}
		c, err := firstPair(before, after, idSize)
		if err != nil {
			return nil, errMalformed(err)
		}
		if c.Old.Name != nil {
			before = before[c.Old.Size():]
		}
		if c.New.Name != nil {
			after = after[c.New.Size():]
		}
		if !bytes.Equal(c.Old.ID, c.New.ID) || c.Old.Mode.Canonical() != c.New.Mode.Canonical() {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// firstPair returns the entry that sorts first in the rest of two trees, from both if they have it.
func firstPair(before, after []byte, idSize int) (c Change, err error) {
	if len(before) > 0 {
		c.Old, err = object.FirstEntry(before, idSize)
	}
	if len(after) > 0 && err == nil {
		c.New, err = object.FirstEntry(after, idSize)
	}
	if len(before) == 0 || len(after) == 0 || err != nil {
		return c, err
	}
	switch order := c.Old.Compare(c.New); {
	case order < 0:
		c.New = object.Entry{}
	case order > 0:
		c.Old = object.Entry{}
	}
	return c, nil
}

// pair is two versions of a directory. Either may be None.
type pair struct{ before, after object.ID }

func (c Change) pair() pair { return pair{object.ID(c.Old.ID), object.ID(c.New.ID)} }

func (r Reader) readPair(ctx context.Context, p pair) (before, after []byte, err error) {
	before, err = r.Tree(ctx, p.before)
	if err == nil {
		after, err = r.Tree(ctx, p.after)
	}
	return before, after, err
}

// EachChangedPath calls visit, until that fails, with prefix and the path of each file and directory that
// differs between two trees.
func (r Reader) EachChangedPath(ctx context.Context, from, to object.ID, prefix string, visit func(string) error) error {
	before, after, err := r.readPair(ctx, pair{from, to})
	if err != nil {
		return err
	}
	changes, err := r.Changes(before, after)
	for i := 0; i < len(changes) && err == nil; i++ {
		c := changes[i]
		path := prefix + string(c.Entry().Name)
		err = visit(path)
		if err == nil && isTree(c.Entry()) {
			err = r.EachChangedPath(ctx, object.ID(c.Old.ID), object.ID(c.New.ID), path+"/", visit)
		}
	}
	return err
}

// Differ reports whether any file at or under a path differs between the data of two trees. As in git, a
// directory without files is the same as none.
func (r Reader) Differ(ctx context.Context, before, after []byte, path []string) (bool, error) {
	return r.differ(ctx, before, after, path, map[pair]bool{})
}

// differ skips the pairs in same, which are under the path and have equal files.
func (r Reader) differ(ctx context.Context, before, after []byte, path []string, same map[pair]bool) (bool, error) {
	changes, err := r.Changes(before, after)
	if err != nil {
		return false, err
	}
	for _, c := range changes {
		if !c.isAlong(path) || same[c.pair()] {
			continue
		}
		if !isTree(c.Entry()) {
			return true, nil
		}
		before, after, err := r.readPair(ctx, c.pair())
		if err != nil {
			return false, err
		}
		if differs, err := r.differ(ctx, before, after, below(path), same); differs || err != nil {
			return differs, err
		}
		if len(path) == 0 && len(same) < maxRemembered {
			same[c.pair()] = true
		}
	}
	return false, nil
}

// below returns what is left of a path inside its first directory.
func below(path []string) []string { return path[min(1, len(path)):] }
