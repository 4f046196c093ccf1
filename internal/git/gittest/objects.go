// Package gittest helps tests: it builds Git objects, deltas and packs by hand,
// and runs stock git in temporary repositories.
//
// The builders start no process, and equal arguments give equal bytes:
//
//	blob := gittest.Blob(f, "hello\n")
//	tree := gittest.Tree(f, gittest.File("README", blob))
//	commit := gittest.Commit(f, "First", tree)
//	data := gittest.Pack(f, commit, tree, blob)
package gittest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/git/object"
)

// Ident is the author, committer and tagger of every object built here.
const Ident = "Test <test@example.com> 1700000000 +0000"

// Formats lists the object formats.
func Formats() []object.Format {
	return []object.Format{object.SHA1, object.SHA256}
}

// Object hashes any content as an object, well formed or not.
func Object(f object.Format, t object.Type, content string) object.Object {
	o, err := f.New(t, []byte(content))
	if err != nil {
		panic(err)
	}
	return o
}

// Blob builds a blob.
func Blob(f object.Format, content string) object.Object {
	return Object(f, object.Blob, content)
}

// TreeEntry is an entry for Tree.
type TreeEntry struct {
	Mode object.Mode
	Name string
	ID   object.ID
}

// File is the entry of a regular file.
func File(name string, blob object.Object) TreeEntry {
	return TreeEntry{object.ModeFile, name, blob.ID}
}

// Dir is the entry of a directory.
func Dir(name string, tree object.Object) TreeEntry {
	return TreeEntry{object.ModeDir, name, tree.ID}
}

// String is the entry as a tree stores it.
func (e TreeEntry) String() string {
	return fmt.Sprintf("%o %s\x00%s", e.Mode, e.Name, string(e.ID))
}

func (e TreeEntry) sortKey() string {
	if e.Mode == object.ModeDir {
		return e.Name + "/"
	}
	return e.Name
}

// Tree builds a tree, putting the entries in Git's order.
func Tree(f object.Format, entries ...TreeEntry) object.Object {
	var content strings.Builder
	byKey := func(a, b TreeEntry) int { return strings.Compare(a.sortKey(), b.sortKey()) }
	for _, e := range slices.SortedStableFunc(slices.Values(entries), byKey) {
		content.WriteString(e.String())
	}
	return Object(f, object.Tree, content.String())
}

// Commit builds a commit.
func Commit(f object.Format, message string, tree object.Object, parents ...object.Object) object.Object {
	content := fmt.Sprintf("tree %s\n", tree.ID)
	for _, parent := range parents {
		content += fmt.Sprintf("parent %s\n", parent.ID)
	}
	content += fmt.Sprintf("author %s\ncommitter %[1]s\n\n%s\n", Ident, message)
	return Object(f, object.Commit, content)
}

// Tag builds an annotated tag of any object.
func Tag(f object.Format, name string, target object.Object) object.Object {
	content := fmt.Sprintf("object %s\ntype %s\ntag %s\ntagger %s\n\n%[3]s\n", target.ID, target.Type, name, Ident)
	return Object(f, object.Tag, content)
}
