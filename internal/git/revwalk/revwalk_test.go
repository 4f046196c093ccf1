package revwalk_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/plan"
	"github.com/refkeeper/refkeeper/internal/git/revwalk"
)

func forEachHistory(t *testing.T, test func(*history, *revwalk.Walker)) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newHistory(t, seed)
			test(h, revwalk.New(h.History, revwalk.Unlimited()))
		})
	}
}

func TestLogsAreGits(t *testing.T) {
	forEachHistory(t, func(h *history, w *revwalk.Walker) {
		for _, path := range [][]string{nil, {"a"}, {"b"}, {"a.c"}, {"a", "b"}, {"b", "a", "a"}, {"missing"}} {
			id, tip := h.pick()
			skip := h.random.IntN(3)
			got, err := w.Log(h.t.Context(), tip, path, skip, 40)
			h.must(err)
			args := []string{"rev-list", fmt.Sprint("--skip=", skip), "--max-count=40", id.String(), "--"}
			if path != nil {
				args = append(args, strings.Join(path, "/"))
			}
			h.compare(got, args...)
		}
	})
}

func TestMergeBasesAndRangesAreGits(t *testing.T) {
	forEachHistory(t, func(h *history, w *revwalk.Walker) {
		for range 8 {
			firstID, first := h.pick()
			secondID, second := h.pick()
			base, err := w.MergeBase(h.t.Context(), first, second)
			h.must(err)
			bases := slices.DeleteFunc([]pack.Number{base}, func(n pack.Number) bool { return n == pack.NoNumber })
			h.compare(bases, "merge-base", firstID.String(), secondID.String())

			between, err := plan.Between(h.t.Context(), h.History, first, second)
			h.must(err)
			h.compare(between, "rev-list", firstID.String()+".."+secondID.String())
		}
	})
}

func TestTheLastChangeOfAFileIsGits(t *testing.T) {
	forEachHistory(t, func(h *history, w *revwalk.Walker) {
		id, tip := h.pick()
		for path := range strings.FieldsSeq(h.git.Run("ls-tree", "-r", "--name-only", id.String())) {
			names := strings.Split(path, "/")
			dir, name := names[:len(names)-1], names[len(names)-1]
			found, err := w.LastChanges(h.t.Context(), tip, dir, []string{"a", "a.c", "b"})
			h.must(err)
			h.compare([]pack.Number{found[name]}, "rev-list", "-1", id.String(), "--", path)
		}
	})
}

func TestAWalkEndsWhenItsBudgetIsSpent(t *testing.T) {
	for _, budget := range []revwalk.Budget{
		{Commits: 1, CommitBytes: 1 << 20, TreeSize: 1 << 20},
		{Commits: 1000, CommitBytes: 300, TreeSize: 1 << 20},
		{Commits: 1000, CommitBytes: 1 << 20, TreeSize: int64(object.SHA1.Size())},
	} {
		h := newHistory(t, 1)
		_, tip := h.pick()
		if _, err := revwalk.New(h.History, budget).Log(t.Context(), tip, []string{"a"}, 0, 100); !errors.Is(err, pack.ErrDeclined) {
			t.Errorf("with %+v: got %v, want it to decline", budget, err)
		}
	}
}
