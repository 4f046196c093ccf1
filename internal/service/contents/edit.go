package contents

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// These bound the entries that one commit loads from the directories that it touches.
const (
	maxEntries   = 500_000
	maxNameBytes = 64 << 20
)

// Action is what an Edit does.
type Action int

const (
	// Write creates or replaces a file, and creates its directories.
	Write Action = iota
	// Chmod gives an existing file another mode.
	Chmod
	// Delete removes a file, or a directory with all that is in it.
	Delete
	// Replace replaces texts in an existing file.
	Replace
)

// Edit changes one path. Deletions are made first, whatever the order.
type Edit struct {
	Action  Action
	Path    Path
	Content []byte
	// Replacements are made in order, each in the result of the one before.
	Replacements []Replacement
	// Mode may be 0 in a Write or a Replace. An executable file then stays executable, and any other is a plain file.
	Mode object.Mode
	// existing makes a Write use a blob of the parent's tree, or a submodule's commit, in place of Content.
	existing object.ID
}

// ParseMode reads the mode of a file or a symbolic link. It returns 0 for an empty text.
func ParseMode(text string) (object.Mode, error) {
	if text == "" {
		return 0, nil
	}
	switch strings.TrimLeft(text, "0") {
	case "100644", "644":
		return object.ModeFile, nil
	case "100755", "755":
		return object.ModeExecutable, nil
	case "120000":
		return object.ModeSymlink, nil
	}
	return 0, invalid("unknown mode %.40q: use 100644, 100755 for an executable, or 120000 for a symbolic link", text)
}

// editor applies edits to a tree, and collects the new objects.
type editor struct {
	reader  *Reader
	objects []object.Object
	added   map[object.ID]bool
	// These count the entries that were loaded or created, and the bytes of their names.
	entries, nameBytes int
	// These count the content that replacements and patches read or built, and that replacements searched.
	rewrittenBytes, searchedBytes int64
	chargeMemory                  func(size int64) error
}

// node is an entry of the tree that is being edited. A directory's children are nil until an edit
// reaches into it, after which its ID is out of date.
type node struct {
	Entry
	children map[string]*node
	edited   bool // An edit has already set this file.
}

// apply returns the id of the edited tree.
func (e *editor) apply(ctx context.Context, root *node, edits []Edit) (object.ID, error) {
	for _, edit := range slices.SortedStableFunc(slices.Values(edits), deletionsFirst) {
		if edit.Path.IsRoot() {
			return object.None, invalid("each change needs a path")
		}
		dir, err := e.parentDir(ctx, root, edit)
		if err == nil {
			err = e.applyEdit(ctx, dir, edit)
		}
		if err != nil {
			return object.None, err
		}
	}
	return e.addTrees(root)
}

// deletionsFirst orders deletions before other edits, and a directory's contents before the directory.
func deletionsFirst(a, b Edit) int {
	rank := func(e Edit) int {
		if e.Action == Delete {
			return len(e.Path.text)
		}
		return -1
	}
	return rank(b) - rank(a)
}

// parentDir returns the directory that holds an edit's path. For a Write, it creates the missing
// directories.
func (e *editor) parentDir(ctx context.Context, dir *node, edit Edit) (*node, error) {
	names := edit.Path.names()
	for i, name := range names[:len(names)-1] {
		if err := e.loadChildren(ctx, dir); err != nil {
			return nil, err
		}
		child := dir.children[name]
		switch {
		case child != nil && child.Mode == object.ModeDir:
			dir = child
		case edit.Action != Write:
			return nil, errNoSuchPath(edit.Path)
		case child != nil:
			return nil, invalid("%q cannot be written, since %q is a %s", edit.Path, strings.Join(names[:i+1], "/"), child.kind())
		default:
			dir = e.insert(dir, Entry{Name: name, Mode: object.ModeDir})
		}
	}
	return dir, e.loadChildren(ctx, dir)
}

func (e *editor) loadChildren(ctx context.Context, dir *node) (err error) {
	if dir.children == nil {
		dir.children = map[string]*node{}
		if dir.ID != object.None {
			err = e.reader.eachEntry(ctx, dir.ID, func(stored object.Entry) bool {
				e.insert(dir, newEntry(stored))
				return true
			})
		}
	}
	if e.entries > maxEntries || e.nameBytes > maxNameBytes {
		return fmt.Errorf("%w: the directories that this commit touches hold too many entries: push it with git", ErrTooLarge)
	}
	return err
}

func (e *editor) insert(dir *node, entry Entry) *node {
	e.entries++
	e.nameBytes += len(entry.Name)
	dir.children[entry.Name] = &node{Entry: entry}
	return dir.children[entry.Name]
}

func (e *editor) applyEdit(ctx context.Context, dir *node, edit Edit) (err error) {
	file := Entry{Name: edit.Path.Base(), Mode: edit.Mode}
	old := dir.children[file.Name]
	switch {
	case old == nil && edit.Action != Write:
		return errNoSuchPath(edit.Path)
	case edit.Action == Delete:
		delete(dir.children, file.Name)
		return nil
	case old != nil && old.edited:
		return invalid("%q is changed more than once", edit.Path)
	case old != nil && old.Type() != object.Blob && (edit.Action != Write || !old.isEmptied()):
		return invalid("%q is a %s, not a file", edit.Path, old.kind())
	case edit.Action == Chmod:
		file.ID = old.ID
	case edit.Action == Replace:
		file.ID, err = e.replaceIn(ctx, old.Entry, edit)
	case edit.existing != object.None:
		file.ID = edit.existing
	default:
		file.ID, err = e.addObject(object.Blob, edit.Content)
	}
	if file.Mode == 0 {
		file.Mode = object.ModeFile
		if old != nil && old.Mode == object.ModeExecutable {
			file.Mode = old.Mode
		}
	}
	e.insert(dir, file).edited = true
	return err
}

// isEmptied reports whether n is a directory that edits have left without files.
func (n *node) isEmptied() bool {
	for _, child := range n.children {
		if !child.isEmptied() {
			return false
		}
	}
	return n.children != nil
}

// addTrees adds a tree for each directory that was loaded and still has files. It returns dir's new
// id.
func (e *editor) addTrees(dir *node) (object.ID, error) {
	if dir.children == nil && dir.ID != e.reader.Format.EmptyTree() {
		return dir.ID, nil
	}
	var entries []Entry
	for _, child := range dir.children {
		if child.isEmptied() {
			continue
		}
		id, err := e.addTrees(child)
		if err != nil {
			return object.None, err
		}
		entries = append(entries, Entry{Name: child.Name, Mode: child.Mode, ID: id})
	}
	return e.addObject(object.Tree, encodeTree(entries))
}

func encodeTree(entries []Entry) (data []byte) {
	key := func(e Entry) string {
		if e.Mode == object.ModeDir {
			return e.Name + "/"
		}
		return e.Name
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(key(a), key(b)) })
	for _, e := range entries {
		data = append(fmt.Appendf(data, "%o %s\x00", e.Mode, e.Name), e.ID...)
	}
	return data
}

// addObject adds an object to the pack even if the repository has it, since a repack may drop an
// unreachable object before the push is checked.
func (e *editor) addObject(t object.Type, data []byte) (object.ID, error) {
	o, err := e.reader.Format.New(t, data)
	if err != nil {
		return object.None, fault.Errorf(fault.Rejected, "rejected: %w", err)
	}
	if !e.added[o.ID] {
		e.added[o.ID] = true
		e.objects = append(e.objects, o)
	}
	return o.ID, nil
}
