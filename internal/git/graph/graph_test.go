package graph_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// packed is a pack and its graph file.
type packed struct {
	pack.Pack
	format object.Format
	file   []byte
}

func indexed(t testing.TB, f object.Format, objects ...object.Object) pack.Pack {
	t.Helper()
	noBase := func(object.ID) (object.Object, bool, error) { return object.Object{}, false, nil }
	c, err := pack.Complete(gittest.Pack(f, objects...), f, 1<<30, noBase)
	check(t, err)
	return pack.Pack{Data: bytes.NewReader(c.Data), Size: int64(len(c.Data)), Index: c.Index}
}

func newPacked(t testing.TB, f object.Format, objects ...object.Object) packed {
	t.Helper()
	p := packed{Pack: indexed(t, f, objects...), format: f}
	var err error
	p.file, err = graph.Build(t.Context(), f, p.Pack, object.None)
	check(t, err)
	return p
}

func (p packed) history(file ranged.Source, later ...pack.Storage) *graph.History {
	return graph.New(pack.NewSet(p.format, append([]pack.Storage{p.Storage()}, later...)), file)
}

// description is all that a History says about a commit.
type description struct {
	graph.Commit
	changes []graph.Change
	listed  bool
}

func describe(t *testing.T, h *graph.History, commit object.Object) description {
	t.Helper()
	n, err := h.RequireNumber(t.Context(), commit.ID)
	check(t, err)
	var d description
	d.Commit, err = h.Commit(t.Context(), n)
	check(t, err)
	changes, listed, err := h.Changes(t.Context(), n)
	check(t, err)
	for _, change := range changes {
		change.IsRepeat = false // This hint depends on the file.
		d.changes = append(d.changes, change)
	}
	d.listed = listed
	return d
}

func idOf(t *testing.T, h *graph.History, n pack.Number) string {
	t.Helper()
	id, err := h.IDOf(t.Context(), n)
	check(t, err)
	return id.String()
}

func commitsIn(objects []object.Object) []object.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o object.Object) bool { return o.Type != object.Commit })
}

// dataless is a pack whose entries cannot be read.
type dataless struct{ pack.Storage }

func (d dataless) Open(part pack.Part) ranged.Source {
	if part == pack.DataPart {
		return ranged.Bytes(nil)
	}
	return d.Storage.Open(part)
}

func TestChangesHoldWhatGitSaysACommitBroughtIn(t *testing.T) {
	for seed, f := range gittest.Formats() {
		history, repo := gittest.RandomHistory(f, uint64(seed), 25), gittest.NewRepo(t, f)
		repo.Add(history.Objects...)
		p := newPacked(t, f, history.Objects...)
		computed := p.history(nil)
		fromFile := graph.New(pack.NewSet(f, []pack.Storage{dataless{p.Storage()}}), ranged.Bytes(p.file))
		inTree := map[string][]string{}
		treeOf := func(commit string) []string {
			if inTree[commit] == nil {
				inTree[commit] = strings.Fields(repo.Run("rev-list", "--objects", "--no-object-names", commit+"^{tree}"))
			}
			return inTree[commit]
		}
		for _, commit := range commitsIn(history.Objects) {
			d := describe(t, computed, commit)
			for source, h := range map[string]*graph.History{"the file": fromFile, "the cache": computed} {
				if other := describe(t, h, commit); !reflect.DeepEqual(other, d) {
					t.Fatalf("%s has %+v for %s, want %+v", source, other, commit.ID, d)
				}
			}
			links := fmt.Sprint(d.Date, " ", idOf(t, computed, d.Tree))
			var inParents []string
			for _, parent := range d.Parents {
				links += " " + idOf(t, computed, parent)
				inParents = append(inParents, treeOf(idOf(t, computed, parent))...)
			}
			if want := repo.Run("log", "-1", "--format=%ct %T %P", commit.ID.String()); links != want {
				t.Fatalf("%s is %s, want %s", commit.ID, links, want)
			}
			wantChanges(t, computed, d.changes, treeOf(commit.ID.String()), inParents)
		}
	}
}

// wantChanges checks a commit's changes against the objects of its tree and of its parents' trees.
func wantChanges(t *testing.T, h *graph.History, changes []graph.Change, inTree, inParents []string) {
	t.Helper()
	covered := slices.Clone(inParents)
	for _, change := range changes {
		id := idOf(t, h, change.Object)
		typ, err := h.TypeOf(t.Context(), change.Object)
		check(t, err)
		if !slices.Contains(inTree, id) || change.IsBlob != (typ == object.Blob) {
			t.Fatalf("the %s %s is not in the commit, or has the wrong type in %+v", typ, id, change)
		}
		// A fetch takes it for granted that a client with the parents has the old version.
		if change.Old != pack.NoNumber && !slices.Contains(inParents, idOf(t, h, change.Old)) {
			t.Fatalf("the old version of %s is in no parent", id)
		}
		covered = append(covered, id)
	}
	for _, id := range inTree {
		if !slices.Contains(covered, id) {
			t.Fatalf("%s is new, and is not among the changes", id)
		}
	}
}

func TestWhatWasMovedIsNoChange(t *testing.T) {
	const f = object.SHA1
	one, two, old, edited := gittest.Blob(f, "1"), gittest.Blob(f, "2"), gittest.Blob(f, "old"), gittest.Blob(f, "edited")
	lib := gittest.Tree(f, gittest.File("one", one))
	src := gittest.Tree(f, gittest.Dir("lib", lib), gittest.File("main", old), gittest.File("two", two))
	before := gittest.Tree(f, gittest.Dir("src", src))
	after := gittest.Tree(f, gittest.Dir("vendor", lib), gittest.File("main", edited), gittest.File("renamed", two))
	first := gittest.Commit(f, "First", before)
	second := gittest.Commit(f, "Move", after, first)
	p := newPacked(t, f, second, first, after, before, edited, old, src, lib, one, two)
	want := []graph.Change{{Object: 2, Old: 3}, {Object: 4, Old: 5, IsBlob: true}} // These are places in the pack.
	if got := describe(t, p.history(ranged.Bytes(p.file)), second).changes; !slices.Equal(got, want) {
		t.Errorf("the changes are %+v, want %+v", got, want)
	}

	var paths []string
	diff := graph.Diff{Tree: after.ID, Bases: []object.ID{before.ID}, ByPath: true}
	check(t, p.history(nil).Diff(t.Context(), diff, func(entry graph.Entry) (bool, error) {
		paths = append(paths, entry.Path)
		return true, nil
	}))
	if want := []string{"", "main", "renamed", "vendor", "vendor/one"}; !slices.Equal(paths, want) {
		t.Errorf("a diff by path finds %q, want %q", paths, want)
	}
}

func TestARestoredFileIsARepeat(t *testing.T) {
	const f = object.SHA1
	var objects, commits []object.Object
	for _, content := range []string{"one", "two", "one"} {
		blob := gittest.Blob(f, content)
		tree := gittest.Tree(f, gittest.File("file", blob))
		commits = slices.Insert(commits, 0, gittest.Commit(f, "Next", tree, commits[:min(len(commits), 1)]...))
		objects = append(objects, tree, blob)
	}
	p := newPacked(t, f, append(commits, objects[:4]...)...)
	for n, want := range []bool{true, false, false} { // The newest commit is first.
		changes, err := p.history(ranged.Bytes(p.file)).StoredChanges(t.Context(), pack.Number(n))
		check(t, err)
		if len(changes) != 2 || changes[0].IsRepeat != want || changes[1].IsRepeat != want {
			t.Errorf("commit %d has %+v, want two changes of which IsRepeat is %t", n, changes, want)
		}
	}
}

func TestACommitWithVeryManyChangesIsNotListed(t *testing.T) {
	const f = object.SHA1
	var objects []object.Object
	var entries []gittest.TreeEntry
	for i := range 1024 {
		objects = append(objects, gittest.Blob(f, strconv.Itoa(i)))
		entries = append(entries, gittest.File(strconv.Itoa(i), objects[i]))
	}
	tree := gittest.Tree(f, entries...)
	commit := gittest.Commit(f, "Many", tree)
	p := newPacked(t, f, append(objects, commit, tree)...)
	computed := p.history(nil)
	for _, h := range []*graph.History{p.history(ranged.Bytes(p.file)), computed, computed} {
		if d := describe(t, h, commit); d.listed {
			t.Errorf("%d changes are listed", len(d.changes))
		}
	}
}

// sample is a history with an octopus merge, which is the last of its commits.
func sample() (objects []object.Object) {
	const f = object.SHA1
	var commits []object.Object
	for i := range 4 {
		blob := gittest.Blob(f, strconv.Itoa(i))
		tree := gittest.Tree(f, gittest.File("file", blob))
		commits = append(commits, gittest.Commit(f, "Next", tree, commits...))
		objects = append(objects, tree, blob)
	}
	return append(commits, objects...)
}

func TestCommitsInLaterPacksAreComputed(t *testing.T) {
	const f = object.SHA1
	objects := sample()
	p := newPacked(t, f, objects...)
	child := gittest.Commit(f, "Empty", gittest.Tree(f), objects[3])
	h := p.history(ranged.Bytes(p.file), indexed(t, f, objects[0], child).Storage())
	d := describe(t, h, child)
	if !slices.Equal(d.Parents, []pack.Number{3}) || len(d.changes) != 1 || idOf(t, h, d.changes[0].Object) != f.EmptyTree().String() {
		t.Errorf("got %+v, want the empty tree on top of commit 3", d)
	}
}

func TestTheFileHasTheTargetsOfTagsAndTheSizesOfTheTipsTrees(t *testing.T) {
	const f = object.SHA1
	objects := sample()
	inner := gittest.Tag(f, "inner", objects[2])
	p := newPacked(t, f, append(objects, inner, gittest.Tag(f, "outer", inner), gittest.Tag(f, "blob", objects[5]))...)
	h := p.history(ranged.Bytes(p.file))
	for n, o := range objects {
		want := pack.NoNumber
		if n == 2 || n == 5 {
			want = pack.Number(n)
		}
		target, err := h.TagTarget(t.Context(), o.ID)
		check(t, err)
		_, hasSize, err := h.TreeSize(t.Context(), o.ID)
		check(t, err)
		if isTreeOfFirstCommit := n == 4; target != want || hasSize != isTreeOfFirstCommit {
			t.Errorf("object %d is the target %d, want %d, and has a size: %t", n, target, want, hasSize)
		}
	}
}

func TestBuildRefusesAPackThatIsNotClosed(t *testing.T) {
	const f = object.SHA1
	objects := sample()
	for _, open := range [][]object.Object{objects[1:], objects[:len(objects)-1], {gittest.Commit(f, "Empty", gittest.Tree(f))}} {
		if _, err := graph.Build(t.Context(), f, indexed(t, f, open...), object.None); !errors.Is(err, pack.ErrMissingObject) {
			t.Errorf("got %v, want ErrMissingObject", err)
		}
	}
}
