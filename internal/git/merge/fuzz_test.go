package merge_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/merge"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

const format = object.SHA1

var errMissing = errors.New("no such tree")

// trees holds trees by id.
type trees map[object.ID]object.Object

func (s trees) write(tree object.Object) { s[tree.ID] = tree }

func (s trees) read(id object.ID) (object.Object, error) {
	tree, found := s[id]
	if !found {
		return tree, errMissing
	}
	return tree, nil
}

// FuzzSplice merges any three byte strings as trees. They may be malformed, and may name a few real subtrees.
func FuzzSplice(f *testing.F) {
	one, two, three := gittest.Blob(format, "1"), gittest.Blob(format, "2"), gittest.Blob(format, "3")
	subtrees := []object.Object{
		gittest.Tree(format, gittest.File("f", one)),
		gittest.Tree(format, gittest.File("f", two)),
		gittest.Tree(format, gittest.File("f", one), gittest.File("g", three)),
		gittest.Object(format, object.Tree, "100644 cut short"),
	}
	a, b := gittest.File("a", one).String(), gittest.File("b", one).String()
	beside := gittest.File("a.c", two).String()
	dir := func(i int) string { return gittest.Dir("a", subtrees[i]).String() }
	f.Add(b, a+b, beside+b)
	f.Add(dir(0), dir(1), "0"+dir(2)+b)
	f.Add(dir(0), dir(1), dir(3))
	f.Add(a, gittest.File("a", two).String(), gittest.File("a", three).String())
	f.Add("", a+beside, beside+dir(0))
	f.Add(a, b+a, a+beside)
	f.Add(a, a+a, a+b)
	f.Add(a, a+b[:10], a+beside)

	f.Fuzz(func(t *testing.T, base, ours, theirs string) {
		stored := trees{}
		add := func(data string) object.ID {
			tree := gittest.Object(format, object.Tree, data)
			stored.write(tree)
			return tree.ID
		}
		for _, tree := range subtrees {
			stored.write(tree)
		}
		roots := merge.Versions{Base: add(base), Ours: add(ours), Theirs: add(theirs)}
		splicer := merge.Splicer{Format: format, Read: stored.read, Write: stored.write}
		merged, unmerged, err := splicer.Splice(roots)
		if err != nil && !errors.Is(err, merge.ErrNeedsFullMerge) && !errors.Is(err, errMissing) {
			t.Fatal(err)
		}
		mirrored, mirroredUnmerged, mirroredErr := splicer.Splice(merge.Versions{Base: roots.Base, Ours: roots.Theirs, Theirs: roots.Ours})
		if merged != mirrored || len(unmerged) != len(mirroredUnmerged) || (err == nil) != (mirroredErr == nil) {
			t.Fatalf("got %s, %v, %v, but with the sides exchanged %s, %v, %v", merged, unmerged, err, mirrored, mirroredUnmerged, mirroredErr)
		}
		if err == nil && len(unmerged) == 0 {
			wantWellFormed(t, stored[merged].Data, namesIn(ours), namesIn(theirs))
		}
	})
}

func namesIn(tree string) (names []string) {
	for entry := range format.Entries([]byte(tree)) {
		names = append(names, string(entry.Name))
	}
	return names
}

// wantWellFormed fails the test unless a merged tree is in order, has canonical modes, and has no name more often
// than a side has it.
func wantWellFormed(t *testing.T, tree []byte, ours, theirs []string) {
	t.Helper()
	count := func(names []string, name string) int {
		return len(slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other != name }))
	}
	merged := namesIn(string(tree))
	var last object.Entry
	for entry, err := range format.Entries(tree) {
		if err != nil || entry.Mode != entry.Mode.Canonical() || last.Name != nil && last.Compare(entry) >= 0 {
			t.Fatalf("the merged tree is malformed: %q", tree)
		}
		if name := string(entry.Name); count(merged, name) > max(count(ours, name), count(theirs, name)) {
			t.Fatalf("the merged tree has %q more often than either side: %q", name, tree)
		}
		last = entry
	}
}
