// Package plan decides what a fetch is sent, without reading a blob.
//
// A Planner takes three steps. Ready says whether the client's haves are enough to stop negotiating.
// Deepen finds the client's new shallow boundary. Plan finds the commits that the wants reach and the
// haves do not, and adds what each of them brought in.
//
// A plan never lacks an object that the client needs, and never has one that the wants do not reach. It
// may have a few objects that the client got long ago, where finding that out would cost more than it saves.
package plan

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
)

// Planner plans one fetch. It is for one goroutine.
type Planner struct {
	history *graph.History
	fetch   *protocol.Fetch
	refs    protocol.Refs

	// steps counts the work since the last check of the context. onLongWork is nil once it has been called.
	steps      int
	onLongWork func() error

	// wanted are the objects that the client named, with those that its wanted tags lead to.
	wanted struct {
		all            pack.Numbers
		commits, trees []pack.Number
	}
	// haves and shallows are the client's commits.
	haves, shallows []pack.Number
	// boundary has the commits whose parents the client will not have, and unshallowed those of its shallow
	// commits whose parents it is sent.
	boundary    pack.Numbers
	unshallowed []pack.Number
}

// stepsOfShortWork is how many commits and objects a Planner looks at before its work counts as long.
const stepsOfShortWork = 1024

// New returns a Planner for a fetch that names only objects which exist and which the client may see. It
// calls onLongWork once, if the work turns out to be long, and stops if that fails.
func New(ctx context.Context, history *graph.History, refs protocol.Refs, fetch *protocol.Fetch, onLongWork func() error) (p *Planner, err error) {
	p = &Planner{history: history, fetch: fetch, refs: refs, onLongWork: onLongWork}
	if err := p.readWants(ctx); err != nil {
		return nil, err
	}
	if p.haves, err = p.commitsOf(ctx, fetch.Haves); err != nil {
		return nil, err
	}
	if p.shallows, err = p.commitsOf(ctx, fetch.Shallows); err != nil {
		return nil, err
	}
	for _, n := range p.shallows {
		p.boundary.Add(n)
	}
	return p, nil
}

// step counts one commit or object that is looked at.
func (p *Planner) step(ctx context.Context) error { return p.addSteps(ctx, 1) }

// addSteps counts work that costs about as much as looking at that many objects.
func (p *Planner) addSteps(ctx context.Context, steps int) error {
	p.steps += steps
	if p.steps < stepsOfShortWork {
		return nil
	}
	p.steps = 0
	if notify := p.onLongWork; notify != nil {
		p.onLongWork = nil
		return notify()
	}
	return ctx.Err()
}

func (p *Planner) commit(ctx context.Context, n pack.Number) (graph.Commit, error) {
	if err := p.step(ctx); err != nil {
		return graph.Commit{}, err
	}
	return p.history.Commit(ctx, n)
}

// eachNumber calls visit with the index and the number of each id.
func (p *Planner) eachNumber(ctx context.Context, ids []object.ID, visit func(i int, n pack.Number) error) error {
	for i, id := range p.history.EachWithPrefetch(ctx, ids, p.history.PrefetchNumbers) {
		n, err := p.history.RequireNumber(ctx, id)
		if err == nil {
			err = visit(i, n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Planner) readWants(ctx context.Context) error {
	wanted := &p.wanted
	return p.eachNumber(ctx, p.fetch.Wants, func(_ int, n pack.Number) error {
		if wanted.all.Has(n) {
			return nil
		}
		n, t, err := p.peel(ctx, n, &wanted.all)
		switch {
		case err != nil || !wanted.all.Add(n):
		case t == object.Commit:
			wanted.commits = append(wanted.commits, n)
		case t == object.Tree:
			wanted.trees = append(wanted.trees, n)
		}
		return err
	})
}

// peel returns the first object that is not a tag, from n on, and adds the tags on the way to a set.
func (p *Planner) peel(ctx context.Context, n pack.Number, tags *pack.Numbers) (pack.Number, object.Type, error) {
	steps := 1
	n, t, err := p.history.Peel(ctx, n, func(tag pack.Number) {
		tags.Add(tag)
		steps++
	})
	if err != nil {
		return n, t, err
	}
	return n, t, p.addSteps(ctx, steps)
}

// commitsOf returns the distinct commits that some objects are, or are tags of.
func (p *Planner) commitsOf(ctx context.Context, ids []object.ID) (commits []pack.Number, _ error) {
	var seen pack.Numbers
	err := p.eachNumber(ctx, ids, func(_ int, n pack.Number) error {
		n, t, err := p.peel(ctx, n, &seen)
		if err == nil && t == object.Commit && seen.Add(n) {
			commits = append(commits, n)
		}
		return err
	})
	return commits, err
}

// Plan returns the objects to send. If the fetch deepens, Deepen must have been called.
func (p *Planner) Plan(ctx context.Context) (*pack.Plan, error) {
	s, err := p.newSelection(ctx)
	if err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{s.addCommits, s.addWantedTrees, s.dropLargeBlobs, s.addWanted, s.addTags} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	// A partial clone may lack any tree or blob.
	if p.fetch.Thin && p.fetch.Filter.IsZero() {
		s.plan.Known = s.decided
	}
	return &s.plan, nil
}
