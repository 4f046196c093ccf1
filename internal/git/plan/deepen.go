package plan

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
)

var errNoCommits = fault.New(fault.BadRequest, "no commits selected for shallow requests")

// extent is the history that a client asked for. Its boundary is the commits whose parents are left out, and
// its inside is the other commits.
type extent struct {
	boundary []pack.Number
	inside   pack.Numbers
}

// Deepen returns how the client's shallow boundary moves.
func (p *Planner) Deepen(ctx context.Context) (boundary protocol.Boundary, err error) {
	asked, err := p.findExtent(ctx)
	if err != nil {
		return boundary, err
	}
	var shallow []pack.Number
	for _, n := range asked.boundary {
		if p.boundary.Add(n) {
			shallow = append(shallow, n)
		}
	}
	for _, n := range p.shallows {
		if asked.inside.Has(n) {
			p.unshallowed = append(p.unshallowed, n)
		}
	}
	if boundary.Shallow, err = p.idsOf(ctx, shallow); err != nil {
		return boundary, err
	}
	boundary.Unshallow, err = p.idsOf(ctx, p.unshallowed)
	return boundary, err
}

func (p *Planner) idsOf(ctx context.Context, numbers []pack.Number) (ids []object.ID, err error) {
	ids = make([]object.ID, len(numbers))
	for i, n := range numbers {
		if ids[i], err = p.history.IDOf(ctx, n); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (p *Planner) findExtent(ctx context.Context) (all extent, _ error) {
	switch deepen := p.fetch.Deepen; {
	case deepen.Depth == protocol.InfiniteDepth:
		for _, n := range p.shallows {
			all.inside.Add(n)
		}
		return all, nil
	case deepen.Depth > 0 && deepen.Relative:
		tips, err := p.shallowsThatRefsReach(ctx)
		if err != nil {
			return extent{}, err
		}
		return p.extentByDepth(ctx, tips, deepen.Depth+1)
	case deepen.Depth > 0:
		return p.extentByDepth(ctx, p.wanted.commits, deepen.Depth)
	case len(deepen.Excluded) > 0:
		return p.extentByExclusion(ctx)
	default:
		return p.extentByDate(ctx)
	}
}

// extentByDepth returns the commits that are at most depth commits from a tip, which itself counts as one.
func (p *Planner) extentByDepth(ctx context.Context, tips []pack.Number, depth int) (found extent, _ error) {
	var seen pack.Numbers
	isRepeat := func(n pack.Number) bool { return !seen.Add(n) }
	level := slices.DeleteFunc(slices.Clone(tips), isRepeat)
	for ; depth > 1 && len(level) > 0; depth-- {
		var parents []pack.Number
		for _, n := range level {
			commit, err := p.commit(ctx, n)
			if err != nil {
				return extent{}, err
			}
			found.inside.Add(n)
			parents = append(parents, commit.Parents...)
		}
		level = slices.DeleteFunc(parents, isRepeat)
	}
	found.boundary = level
	return found, nil
}

// extentByDate returns the commits that the wants reach without passing one that is too old.
func (p *Planner) extentByDate(ctx context.Context) (extent, error) {
	var seen, selected pack.Numbers
	for pending := slices.Clone(p.wanted.commits); len(pending) > 0; pending = pending[1:] {
		if !seen.Add(pending[0]) {
			continue
		}
		commit, err := p.commit(ctx, pending[0])
		if err != nil {
			return extent{}, err
		}
		if commit.Date >= p.fetch.Deepen.Since {
			selected.Add(pending[0])
			pending = append(pending, commit.Parents...)
		}
	}
	return p.extentOf(ctx, &selected)
}

// extentByExclusion returns the commits that the wants reach, and that the excluded refs do not.
func (p *Planner) extentByExclusion(ctx context.Context) (extent, error) {
	excluded, err := p.commitsOf(ctx, p.fetch.Deepen.Excluded)
	if err != nil {
		return extent{}, err
	}
	walk := dateWalk{Planner: p, stopAt: &pack.Numbers{}, since: cmp.Or(p.fetch.Deepen.Since, math.MinInt64)}
	if err := walk.run(ctx, p.wanted.commits, excluded); err != nil {
		return extent{}, err
	}
	var selected pack.Numbers
	for _, n := range walk.included {
		if !walk.excluded.Has(n) {
			selected.Add(n)
		}
	}
	return p.extentOf(ctx, &selected)
}

// extentOf divides some commits into those that have all their parents among them, and the boundary.
func (p *Planner) extentOf(ctx context.Context, selected *pack.Numbers) (found extent, _ error) {
	if selected.Len() == 0 {
		return extent{}, errNoCommits
	}
	for n := range selected.From(0) {
		commit, err := p.commit(ctx, n)
		if err != nil {
			return extent{}, err
		}
		if slices.ContainsFunc(commit.Parents, func(parent pack.Number) bool { return !selected.Has(parent) }) {
			found.boundary = append(found.boundary, n)
		} else {
			found.inside.Add(n)
		}
	}
	return found, nil
}

// shallowsThatRefsReach returns those of the client's shallow commits that are still part of the history.
func (p *Planner) shallowsThatRefsReach(ctx context.Context) ([]pack.Number, error) {
	var ids []object.ID
	for ref := range p.refs.Scan("") {
		ids = append(ids, cmp.Or(ref.Peeled, ref.ID))
	}
	tips, err := p.commitsOf(ctx, ids)
	if err != nil {
		return nil, err
	}
	walk := dateWalk{Planner: p, stopAt: &pack.Numbers{}, since: math.MinInt64}
	err = walk.run(ctx, p.shallows, tips)
	return slices.DeleteFunc(slices.Clone(p.shallows), func(n pack.Number) bool { return !walk.excluded.Has(n) }), err
}
