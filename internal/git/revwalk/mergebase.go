package revwalk

import (
	"cmp"
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// MergeBase returns the newest of the best common ancestors of two commits, which is the one that
// "git diff a...b" uses. It returns pack.NoNumber if they have no common ancestor.
func (w *Walker) MergeBase(ctx context.Context, a, b pack.Number) (pack.Number, error) {
	if a == b {
		return a, nil
	}
	found, err := w.mark(ctx, a, []pack.Number{b})
	if err != nil {
		return pack.NoNumber, err
	}
	common := slices.DeleteFunc(found.common, func(c graph.Numbered) bool { return found.has(c.Number, belowCommon) })
	slices.SortStableFunc(common, func(x, y graph.Numbered) int { return cmp.Compare(y.Date, x.Date) })
	candidates := make([]pack.Number, len(common))
	for i, c := range common {
		candidates[i] = c.Number
	}
	// Wrong dates can leave a candidate that is an ancestor of another.
	for ; len(candidates) > 1; candidates = candidates[1:] {
		found, err := w.mark(ctx, candidates[0], candidates[1:])
		if err != nil {
			return pack.NoNumber, err
		}
		if !found.has(candidates[0], belowOthers) {
			break
		}
	}
	if len(candidates) == 0 {
		return pack.NoNumber, nil
	}
	return candidates[0], nil
}

// The marks of a commit. Each is a place in marking.sets.
const (
	belowOne = iota
	belowOthers
	// belowCommon is for the ancestors of a commit that has both other marks.
	belowCommon
)

// marking says which of two sides reach each commit, as far as a walk has found out.
type marking struct {
	sets [belowCommon + 1]pack.Numbers
	// common has the commits that both sides reach, and that were not known to be belowCommon when they were found.
	common []graph.Numbered
}

func (m *marking) has(n pack.Number, mark int) bool { return m.sets[mark].Has(n) }

// inherit gives a parent the marks of its child, and reports whether any is new to it.
func (m *marking) inherit(parent, child pack.Number) (changed bool) {
	for mark := range m.sets {
		inherited := m.has(child, mark) || mark == belowCommon && m.has(child, belowOne) && m.has(child, belowOthers)
		if inherited && m.sets[mark].Add(parent) {
			changed = true
		}
	}
	return changed
}

// mark follows the parents of both sides, newest first, until only commits below a common one are left.
func (w *Walker) mark(ctx context.Context, one pack.Number, others []pack.Number) (*marking, error) {
	m := &marking{}
	m.sets[belowOne].Add(one)
	for _, n := range others {
		m.sets[belowOthers].Add(n)
	}
	var next graph.Queue
	var listed pack.Numbers
	hasOpenCommit := func() bool {
		for c := range next.All() {
			if !m.has(c.Number, belowCommon) {
				return true
			}
		}
		return false
	}
	for changed := append([]pack.Number{one}, others...); ; {
		for _, n := range changed {
			c, err := w.commit(ctx, n)
			if err != nil {
				return nil, err
			}
			next.Add(c)
		}
		if !hasOpenCommit() {
			return m, nil
		}
		c := next.Take()
		if m.has(c.Number, belowOne) && m.has(c.Number, belowOthers) && !m.has(c.Number, belowCommon) && listed.Add(c.Number) {
			m.common = append(m.common, c)
		}
		changed = changed[:0]
		for _, parent := range c.Parents {
			if m.inherit(parent, c.Number) {
				changed = append(changed, parent)
			}
		}
	}
}
