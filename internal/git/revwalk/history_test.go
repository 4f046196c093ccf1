package revwalk_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

const format = object.SHA1

// history is the same random commits in a repository of stock git and in a History.
type history struct {
	*graph.History
	t       *testing.T
	random  *rand.Rand
	git     *gittest.Repo
	commits []object.Object
	objects []object.Object
	// entries has the entries of each tree.
	entries map[object.ID][]gittest.TreeEntry
}

// newHistory makes merges, several roots, equal and skewed dates, and trees with few different files, so that
// changes are often undone. With an even seed the History has a graph file.
func newHistory(t *testing.T, seed uint64) *history {
	h := &history{t: t, random: rand.New(rand.NewPCG(seed, 0)), git: gittest.NewRepo(t, format), entries: map[object.ID][]gittest.TreeEntry{}}
	var trees []object.Object
	for i := range 60 {
		var parents strings.Builder
		tree := h.add(gittest.Tree(format))
		for _, back := range h.random.Perm(min(i, 6))[:min(i, []int{0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3}[h.random.IntN(12)])] {
			fmt.Fprintf(&parents, "parent %s\n", h.commits[i-1-back].ID)
			if parents.Len() < 60 || h.random.IntN(2) == 0 {
				tree = trees[i-1-back]
			}
		}
		for range h.random.IntN(3) {
			tree = h.edit(tree.ID, 0)
		}
		who := fmt.Sprintf("A <a@example.com> %d +0000", 1000+i/2+h.random.IntN(1+int(seed%3)*10))
		text := fmt.Sprintf("tree %s\n%sauthor %s\ncommitter %[3]s\n\n%d\n", tree.ID, &parents, who, i)
		trees = append(trees, tree)
		h.commits = append(h.commits, h.add(gittest.Object(format, object.Commit, text)))
	}
	h.git.Add(h.objects...)
	h.open(seed%2 == 0, func(storage pack.Storage) pack.Storage { return storage })
	return h
}

func (h *history) add(o object.Object) object.Object {
	if !slices.ContainsFunc(h.objects, func(other object.Object) bool { return other.ID == o.ID }) {
		h.objects = append(h.objects, o)
	}
	return o
}

// edit returns a tree with one entry changed. Directories may become empty, and modes may be unusual.
func (h *history) edit(tree object.ID, depth int) object.Object {
	name := []string{"a", "a.c", "b"}[h.random.IntN(3)]
	entries := slices.Clone(h.entries[tree])
	var old gittest.TreeEntry
	if i := slices.IndexFunc(entries, func(e gittest.TreeEntry) bool { return e.Name == name }); i >= 0 {
		old = entries[i]
		entries = slices.Delete(entries, i, i+1)
	}
	switch choice := h.random.IntN(8); {
	case choice < 4 && depth < 2:
		entries = append(entries, gittest.Dir(name, h.edit(old.ID, depth+1)))
	case choice < 7:
		mode := []object.Mode{object.ModeFile, 0o100664, object.ModeExecutable, object.ModeSubmodule}[h.random.IntN(4)]
		file := h.add(gittest.Blob(format, fmt.Sprintln("text", h.random.IntN(3))))
		entries = append(entries, gittest.TreeEntry{Mode: mode, Name: name, ID: file.ID})
	}
	edited := h.add(gittest.Tree(format, entries...))
	h.entries[edited.ID] = entries
	return edited
}

func (h *history) open(withGraph bool, wrap func(pack.Storage) pack.Storage) {
	data := gittest.Pack(format, h.objects...)
	completed, err := pack.Complete(data, format, 1<<20, nil)
	h.must(err)
	p := pack.Pack{Data: bytes.NewReader(data), Size: int64(len(data)), Index: completed.Index}
	var file ranged.Source
	if withGraph {
		built, err := graph.Build(h.t.Context(), format, p, object.None)
		h.must(err)
		file = ranged.Bytes(built)
	}
	h.History = graph.New(pack.NewSet(format, []pack.Storage{wrap(p.Storage())}), file)
}

func (h *history) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// pick returns one of the later commits.
func (h *history) pick() (object.ID, pack.Number) {
	id := h.commits[len(h.commits)-1-h.random.IntN(20)].ID
	n, err := h.RequireNumber(h.t.Context(), id)
	h.must(err)
	return id, n
}

// compare checks that git prints the ids of the given commits.
func (h *history) compare(got []pack.Number, args ...string) {
	h.t.Helper()
	var ids []string
	for _, n := range got {
		id, err := h.IDOf(h.t.Context(), n)
		h.must(err)
		ids = append(ids, id.String())
	}
	output, _, _ := h.git.Try(nil, args...) // Git fails if there is no merge base.
	if want := strings.Fields(string(output)); !slices.Equal(ids, want) {
		h.t.Errorf("git %s:\n got %.7s\nwant %.7s", strings.Join(args, " "), ids, want)
	}
}
