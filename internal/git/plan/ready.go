package plan

import (
	"context"
	"math"

	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// Ready reports whether every wanted commit leads to one that the client has, so that more haves would
// hardly shrink the pack. It looks no further back than the date of the oldest have.
func (p *Planner) Ready(ctx context.Context) (bool, error) {
	if len(p.fetch.Haves) == 0 {
		return false, nil
	}
	search := commonSearch{Planner: p, oldest: math.MaxInt64}
	for _, n := range p.haves {
		commit, err := p.commit(ctx, n)
		if err != nil {
			return false, err
		}
		search.oldest = min(search.oldest, commit.Date)
		search.leadToCommon.Add(n)
		for _, parent := range commit.Parents {
			search.leadToCommon.Add(parent)
		}
	}
	for _, want := range p.wanted.commits {
		if found, err := search.from(ctx, want); err != nil || !found {
			return false, err
		}
	}
	return true, nil
}

// commonSearch looks for paths from wanted commits to common ones. Its searches share their findings.
type commonSearch struct {
	*Planner
	oldest                int64
	visited, leadToCommon pack.Numbers
}

// pathStep is a commit on the path of a depth-first walk, with the parents that are yet to be followed.
type pathStep struct {
	commit  pack.Number
	parents []pack.Number
}

func (s *commonSearch) from(ctx context.Context, want pack.Number) (bool, error) {
	path := []pathStep{{commit: want, parents: []pack.Number{want}}}
	for len(path) > 0 {
		last := &path[len(path)-1]
		if len(last.parents) == 0 {
			path = path[:len(path)-1]
			continue
		}
		next := last.parents[0]
		last.parents = last.parents[1:]
		if s.leadToCommon.Has(next) {
			for _, step := range path {
				s.leadToCommon.Add(step.commit)
			}
			return true, nil
		}
		if !s.visited.Add(next) {
			continue
		}
		commit, err := s.commit(ctx, next)
		if err != nil {
			return false, err
		}
		if commit.Date >= s.oldest || next == want {
			path = append(path, pathStep{next, commit.Parents})
		}
	}
	return false, nil
}
