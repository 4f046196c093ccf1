package ancestry_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

func (h *history) compare(t *testing.T, ours, theirs object.ID) ancestry.Comparison {
	compared, err := ancestry.Compare(object.SHA1, func(id object.ID) (object.Object, error) {
		h.reads++
		return h.objects[id], nil
	}, ours, theirs)
	if err != nil {
		t.Fatal(err)
	}
	return compared
}

// closure has, for each commit, that commit and all its ancestors.
type closure map[object.ID]map[object.ID]bool

// bases returns the common ancestors that no other common ancestor reaches.
func (c closure) bases(ours, theirs object.ID) []object.ID {
	common := slices.DeleteFunc(slices.Collect(maps.Keys(c[ours])), func(id object.ID) bool { return !c[theirs][id] })
	return slices.DeleteFunc(slices.Clone(common), func(id object.ID) bool {
		return slices.ContainsFunc(common, func(other object.ID) bool { return other != id && c[other][id] })
	})
}

func (c closure) checkBases(got []object.ID, ours, theirs object.ID, datesAreRight bool) error {
	want := c.bases(ours, theirs)
	for _, id := range want {
		if !slices.Contains(got, id) {
			return fmt.Errorf("the merge base %s is missing", id)
		}
	}
	for _, id := range got {
		if !c[ours][id] || !c[theirs][id] {
			return fmt.Errorf("%s is no common ancestor", id)
		}
	}
	if datesAreRight && len(got) != len(want) {
		return fmt.Errorf("got the bases %s, want %s", got, want)
	}
	return nil
}

func (c closure) checkTheirs(got []ancestry.Commit, ours, theirs object.ID, datesAreRight bool) error {
	mayHaveMore := !datesAreRight && slices.ContainsFunc(got, func(commit ancestry.Commit) bool { return len(commit.Parents) > 1 })
	listed := map[object.ID]bool{}
	for _, commit := range got {
		if listed[commit.ID] || !c[theirs][commit.ID] || c[ours][commit.ID] && !mayHaveMore {
			return fmt.Errorf("%s is listed twice, or does not belong to theirs alone", commit.ID)
		}
		listed[commit.ID] = true
		if slices.ContainsFunc(commit.Parents, func(id object.ID) bool { return !listed[id] && !c[ours][id] }) {
			return fmt.Errorf("%s comes before its parent", commit.ID)
		}
	}
	for id := range c[theirs] {
		if !listed[id] && !c[ours][id] {
			return fmt.Errorf("%s is missing from theirs", id)
		}
	}
	return nil
}

func TestCompareFindsWhatAFullSearchFinds(t *testing.T) {
	withBases := map[int]int{}
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := &history{objects: map[object.ID]object.Object{}}
		datesAreRight := seed%3 == 0
		var ids []object.ID
		reached := closure{}
		for i := range 16 {
			var parents []object.ID
			below := map[object.ID]bool{}
			for range min(i, []int{0, 1, 1, 1, 2, 2, 2, 3}[random.IntN(8)]) {
				parent := ids[i-1-random.IntN(min(i, 6))]
				parents = append(parents, parent)
				maps.Copy(below, reached[parent])
			}
			rising, equal, wrong := i, 0, random.IntN(10)
			id := h.commit([]int{rising, equal, wrong}[seed%3], parents...)
			below[id] = true
			reached[id] = below
			ids = append(ids, id)
		}
		for i, ours := range ids {
			for j, theirs := range ids {
				got := h.compare(t, ours, theirs)
				if err := reached.checkBases(got.Bases, ours, theirs, datesAreRight); err != nil {
					t.Fatalf("seed %d, commits %d and %d: %v", seed, i, j, err)
				}
				if err := reached.checkTheirs(got.Theirs, ours, theirs, datesAreRight); err != nil {
					t.Fatalf("seed %d, commits %d and %d: %v", seed, i, j, err)
				}
				withBases[min(len(got.Bases), 2)]++
			}
		}
	}
	if min(withBases[0], withBases[1], withBases[2]) < 500 {
		t.Errorf("too few pairs had no base, one or several: %v", withBases)
	}
}

func TestCompareDoesNotReadTheHistoryBelowTheBase(t *testing.T) {
	for _, secondsApart := range []int{0, 1} {
		h := &history{objects: map[object.ID]object.Object{}}
		extend := func(tip object.ID, commits int) object.ID {
			for range commits {
				tip = h.commit(len(h.objects)*secondsApart, tip)
			}
			return tip
		}
		base := extend(h.commit(0), 1000)
		got := h.compare(t, extend(base, 20), extend(base, 3))
		if !slices.Equal(got.Bases, []object.ID{base}) || len(got.Theirs) != 3 || h.reads > 50 {
			t.Errorf("%d seconds apart: %d reads found the bases %s and %d commits", secondsApart, h.reads, got.Bases, len(got.Theirs))
		}
	}
}
