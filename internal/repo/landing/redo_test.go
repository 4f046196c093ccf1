package landing_test

import (
	"errors"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
)

// laterTip returns somewhere that a branch may have moved to from tip.
func (h *history) laterTip(tip *commit) *commit {
	other := oneOf(h.editor, h.commits...)
	switch h.IntN(8) {
	case 0: // A forced push.
		return h.extend(other, 1)
	case 1, 2: // This may bring a part of the source, and so change the merge base.
		return h.join(tip, other)
	case 3, 4: // This may undo a change that both sides made.
		return h.commit(h.adopted(tip.files, h.commits[0].files), tip)
	}
	h.gentle = h.IntN(4) == 0
	return h.extend(tip, 1+h.IntN(2))
}

func TestSeededRedosAreOutdatedOrGiveWhatGitGivesForTheLaterTip(t *testing.T) {
	t.Parallel()
	const redosEach = 6
	type race struct {
		tip, source *commit
		later       []*commit
	}
	counts := inRounds(t, 60, func(t *testing.T, histories []*history, counts tally) {
		races := make([]race, len(histories))
		var merges []gittest.Merge
		for i, h := range histories {
			c := &races[i]
			c.tip, c.source = h.sides()
			for range redosEach {
				later := h.laterTip(c.tip)
				c.later = append(c.later, later)
				merges = append(merges, gittest.Merge{Ours: later.id, Theirs: c.source.id})
			}
		}
		r := newRig(t, histories...)
		wanted := r.git.MergeTrees(merges...)
		for i, c := range races {
			p := r.prepare(oneOf(histories[i].editor, landing.Merge, landing.Squash), c.tip, c.source)
			if p.err != nil {
				continue // Only a landing that has a result gets to the publisher.
			}
			for j, later := range c.later {
				result, err := r.redo(p, later)
				if errors.Is(err, landing.ErrOutdated) {
					counts["outdated"]++
					continue
				}
				k := i*redosEach + j
				if got := r.outcome(result, err); !r.agrees(got, wanted[k], merges[k]) {
					t.Fatalf("case %d, later tip %d, %s: got %s, want %s", histories[i].seed, j, p.way, got, wanted[k])
				}
				r.wantBuiltOn(later, result)
				counts["redone, "+p.way]++
			}
		}
	})
	counts.atLeast(t, 50, "outdated", "redone, "+inProcess)
	counts.atLeast(t, 5, "redone, "+textsByGit, "redone, "+wholeByGit)
}

// wantBuiltOn fails the test unless a result leaves the branch at tip, or at a commit whose first parent is tip.
func (r *rig) wantBuiltOn(tip *commit, result *landing.Result) {
	r.t.Helper()
	_, parents, err := r.format.TreeAndParents(result.Commit)
	disktest.Must(r.t, err)
	if result.Old != tip.id || result.New != tip.id && parents[0] != tip.id {
		r.t.Errorf("the branch moves from %s to %s, whose parents are %s, but it is at %s", result.Old, result.New, parents, tip.id)
	}
}

func TestAChangeThatBothSidesMadeStillLandsAfterTheTipUndoesIt(t *testing.T) {
	t.Parallel()
	h := newHistory(object.SHA1, 0)
	before, after := textFile("before\n"), textFile("after\n")
	base := h.commit(files{"f": before, "g": before})
	source := h.commit(files{"f": after, "g": after}, base)
	tip := h.commit(files{"f": after, "g": before}, base)
	undone := h.commit(base.files, tip)
	r := newRig(t, h)
	want := gittest.Merged{Tree: h.tree(source.files, false).ID}
	for _, strategy := range []landing.Strategy{landing.Merge, landing.Squash, landing.Rebase} {
		p := r.prepare(strategy, tip, source)
		disktest.Must(t, p.err)
		if got := r.outcome(r.redo(p, undone)); got.String() != want.String() {
			t.Errorf("%s: got %s, want %s", strategy, got, want)
		}
	}
}
