package graph_test

import (
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

func TestOnlyASoundFileRulesOutPathsAndHasSizes(t *testing.T) {
	for _, f := range gittest.Formats() {
		blob := gittest.Blob(f, "text")
		before := gittest.Tree(f, gittest.File("same", blob))
		after := gittest.Tree(f, gittest.File("same", blob), gittest.Dir("new", before))
		first := gittest.Commit(f, "First", before)
		p := newPacked(t, f, gittest.Commit(f, "Last", after, first), first, after, before, blob)
		for _, size := range []int{len(p.file), len(p.file) - 1, len(p.file) / 2, 3} {
			sound := size == len(p.file)
			filter, err := p.history(ranged.Bytes(p.file[:size])).ChangedPaths(t.Context(), 0)
			check(t, err)
			if !filter.MayHaveChanged(graph.KeyOf([]string{"new", "same"})) || filter.MayHaveChanged(graph.KeyOf([]string{"same"})) == sound {
				t.Errorf("with %d of %d bytes, the filter is %x", size, len(p.file), filter)
			}
			for id, want := range map[object.ID]bool{before.ID: sound, after.ID: sound, blob.ID: false} {
				if _, found, err := p.history(ranged.Bytes(p.file[:size])).TreeSize(t.Context(), id); err != nil || found != want {
					t.Errorf("with %d of %d bytes, the size of %s is found: %t, %v", size, len(p.file), id, found, err)
				}
			}
		}
	}
}
