package treesize

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

const format = object.SHA1

var blob = gittest.Blob(format, "text\n")

// repository holds trees, and counts how often they are read.
type repository struct {
	trees map[object.ID]object.Object
	sizes map[object.ID]Record
	reads int
}

func newRepository() *repository { return &repository{trees: map[object.ID]object.Object{}} }

func (r *repository) Read(_ context.Context, id object.ID, _ int64) (object.Object, bool, error) {
	r.reads++
	tree, ok := r.trees[id]
	return tree, ok, nil
}

func (r *repository) TreeSize(_ context.Context, id object.ID) (Record, bool, error) {
	record, ok := r.sizes[id]
	return record, ok, nil
}

func (*repository) IsCold() bool                          { return true }
func (*repository) Prefetch(context.Context, []object.ID) {}

// storeSizes keeps what Measure returns for a tree.
func (r *repository) storeSizes(t *testing.T, tree object.Object, limit int) {
	measured, err := Measure(t.Context(), format, tree.ID, r, limit)
	if err != nil || len(measured) > limit {
		t.Fatalf("measured %d trees: %v", len(measured), err)
	}
	r.sizes = map[object.ID]Record{}
	for _, m := range measured {
		r.sizes[m.ID] = m.Record
	}
}

func (r *repository) tree(entries ...gittest.TreeEntry) object.Object {
	tree := gittest.Tree(format, entries...)
	r.trees[tree.ID] = tree
	return tree
}

// wide stores a tree of distinct directories.
func (r *repository) wide(name string, directories int) object.Object {
	entries := make([]gittest.TreeEntry, directories)
	for i := range entries {
		entries[i] = gittest.Dir(fmt.Sprintf("%06d", i), r.tree(gittest.File(fmt.Sprint(name, i), blob)))
	}
	return r.tree(entries...)
}

// push checks a pack of one tree, and returns how many stored trees that read.
func (r *repository) push(t *testing.T, c *Checker, entries ...gittest.TreeEntry) (reads int, err error) {
	data := gittest.Pack(format, gittest.Tree(format, entries...))
	completed, err := pack.Complete(data, format, 1<<20, nil)
	if err != nil {
		t.Fatal(err)
	}
	r.reads = 0
	p := pack.Pack{Data: bytes.NewReader(data), Size: int64(len(data)), Index: completed.Index}
	err = c.CheckPack(t.Context(), format, p, p.Size, r)
	return r.reads, err
}

func TestSizesAgreeWithGitsListing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := newRepository()
	trees := []object.Object{r.tree()}
	for range 15 {
		var entries []gittest.TreeEntry
		for i := range 1 + random.IntN(4) {
			name := fmt.Sprint(i, strings.Repeat("n", random.IntN(40)))
			choices := []gittest.TreeEntry{
				gittest.File(name, blob), {Mode: object.ModeSubmodule, Name: name, ID: blob.ID},
				gittest.Dir(name, trees[len(trees)-1]), gittest.Dir(name, trees[random.IntN(len(trees))]),
			}
			entries = append(entries, choices[random.IntN(len(choices))])
		}
		trees = append(trees, r.tree(entries...))
	}
	git := gittest.NewRepo(t, format)
	checker := NewChecker(false)
	git.Add(trees...)
	for _, tree := range trees {
		want := size{treeBytes: uint32(len(tree.Data))}
		for id := range strings.FieldsSeq(git.Run("ls-tree", "-r", "-d", "--format=%(objecttype):%(objectname)", tree.ID.String())) {
			for _, below := range trees {
				if id == "tree:"+below.ID.String() {
					want.treeBytes += uint32(len(below.Data))
				}
			}
		}
		for path := range strings.FieldsSeq(git.Run("ls-tree", "-r", "-t", "--name-only", tree.ID.String())) {
			want.depth = max(want.depth, uint16(1+strings.Count(path, "/")))
			want.longestPath = max(want.longestPath, uint16(len(path)))
			want.entries++
			want.pathBytes += uint32(len(path))
		}
		err := checker.CheckStored(t.Context(), format, tree.ID, r)
		if got, _ := checker.cache.Get(tree.ID); err != nil || got != want {
			t.Errorf("tree %s: got %+v, %v; want %+v", tree.ID, got, err, want)
		}
		if got := want.record().size(); got != want {
			t.Errorf("the record of %+v reads as %+v", want, got)
		}
	}
}

func TestOnlyTheFirstPushReadsStoredTreesEvenIfTheCacheCannotHoldThem(t *testing.T) {
	r := newRepository()
	checker := NewChecker(false)
	small, large := gittest.Dir("a", r.wide("a", 10)), gittest.Dir("b", r.wide("b", cachedTrees))
	for i, want := range []int{len(r.trees), 0} {
		reads, err := r.push(t, checker, small, large, gittest.File(fmt.Sprint("new", i), blob))
		if err != nil || reads != want {
			t.Errorf("push %d read %d trees, want %d: %v", i, reads, want, err)
		}
	}
}

func TestAStoredTreePastTheLimitsIsReadNoFurtherThanNeeded(t *testing.T) {
	for _, c := range []struct {
		levels int
		names  string
		want   error
	}{{2100, "d", errDepth}, {12, "0123456789", errEntries}} {
		r := newRepository()
		top := r.tree()
		for range c.levels {
			var entries []gittest.TreeEntry
			for _, name := range c.names {
				entries = append(entries, gittest.Dir(string(name), top))
			}
			top = r.tree(entries...)
		}
		reads, err := r.push(t, NewChecker(false), gittest.Dir("d", top))
		if !errors.Is(err, c.want) || reads > MaxDepth {
			t.Errorf("got %v after %d reads, want %v", err, reads, c.want)
		}
	}
}

func TestStoredSizesSpareReadsAndWeakenNoLimit(t *testing.T) {
	r := newRepository()
	wide := r.wide("a", 10)
	deep := r.tree()
	for range MaxDepth {
		deep = r.tree(gittest.Dir("d", deep))
	}
	longName := r.tree(gittest.File(strings.Repeat("n", MaxName+1), blob))
	for _, c := range []struct {
		tree  object.Object
		reads int
		want  error
	}{{wide, 0, nil}, {deep, 0, errDepth}, {longName, 1, ErrLongName}} {
		r.storeSizes(t, c.tree, 2)
		reads, err := r.push(t, NewChecker(false), gittest.Dir("d", c.tree))
		if !errors.Is(err, c.want) || reads != c.reads {
			t.Errorf("got %v after %d reads, want %v after %d", err, reads, c.want, c.reads)
		}
	}
}

func TestAMissingStoredTreeIsNotThePushersFault(t *testing.T) {
	lost := gittest.Tree(format, gittest.File("lost", blob))
	if _, err := newRepository().push(t, NewChecker(false), gittest.Dir("d", lost)); err == nil || errors.Is(err, ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestAWalkHoldsNoMoreTreesThanTheLimit(t *testing.T) {
	// A tree that names itself stands for a path of large ones, without their memory.
	r := newRepository()
	large := gittest.Tree(format, gittest.File("large", blob))
	large.Data = []byte(strings.Repeat("0", 16<<20) + gittest.Dir("d", large).String())
	r.trees[large.ID] = large
	reads, err := r.push(t, NewChecker(false), gittest.Dir("d", large))
	if !errors.Is(err, errTreeBytes) || reads > MaxTreeBytes/(16<<20) {
		t.Errorf("got %v after %d reads", err, reads)
	}
}
