package repo

import (
	"context"
	"errors"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Listed is a repository in a list.
type Listed struct {
	// Name may differ in letter case from the one that the repository was given.
	Name Name
	// Snapshot is nil, and Err says why, if the repository is damaged.
	Snapshot *snapshot.Snapshot
	Err      error
}

// Reader is the user whom a list is for.
type Reader struct {
	// Patterns only say where to look. They must match every private repository that MayRead allows.
	Patterns []string
	// MayRead reports whether the user may know that a repository exists. s is nil if the repository
	// cannot be read.
	MayRead func(name Name, s *snapshot.Snapshot) bool
}

// ListQuery selects a page of the live repositories. Letter case does not matter in it.
type ListQuery struct {
	Reader Reader
	// The names must begin with Prefix, contain each of the Words, and sort after After.
	Prefix string
	Words  []string
	After  string
	Limit  int
	// MaxUngranted, unless it is zero, limits the repositories that are opened only to see whether they are
	// public. That happens only in a store whose catalogue cannot be used.
	MaxUngranted int
}

// List returns, in order of name, up to query.Limit repositories, and whether there are more. Repositories that the
// user may not read do not count as more, since that would reveal them.
func (dir *Directory) List(ctx context.Context, query ListQuery) (page []Listed, more bool, err error) {
	selection := catalogue.Selection{Patterns: query.Reader.Patterns, Public: true, Prefix: strings.ToLower(query.Prefix)}
	for _, word := range query.Words {
		selection.Words = append(selection.Words, strings.ToLower(word))
	}
	source, err := dir.candidatesAfter(ctx, selection, strings.ToLower(query.After), catalogue.Live)
	if err != nil {
		return nil, false, err
	}
	source.maxUngranted = query.MaxUngranted
	return listPage(ctx, query.Limit, source.next, func(ctx context.Context, candidate Candidate) ([]Listed, error) {
		listed, err := dir.openCandidate(ctx, candidate)
		if err != nil || errors.Is(listed.Err, ErrNotFound) || !query.Reader.MayRead(listed.Name, listed.Snapshot) {
			return nil, err
		}
		return []Listed{listed}, nil
	})
}

// nextFunc returns the candidates that follow those of its last call: at least count, unless there are no more.
type nextFunc func(ctx context.Context, count int) ([]Candidate, error)

// listPage opens candidates in order, until they have given one more item than limit.
func listPage[Item any](ctx context.Context, limit int, next nextFunc, open func(context.Context, Candidate) ([]Item, error)) (page []Item, more bool, _ error) {
	var candidates []Candidate
	ended := false
	misses := 0
	for len(page) <= limit && (len(candidates) > 0 || !ended) {
		// The more candidates have given nothing, the more are opened at once.
		count := limit + 1 - len(page) + min(misses, store.Parallel)
		if lacking := count - len(candidates); lacking > 0 && !ended {
			found, err := next(ctx, lacking)
			if err != nil {
				return nil, false, err
			}
			candidates = append(candidates, found...)
			ended = len(found) < lacking
		}
		count = enoughFor(count, candidates)
		opened, err := parallel.Map(ctx, store.Parallel, candidates[:count], open)
		if err != nil {
			return nil, false, err
		}
		for _, items := range opened {
			page = append(page, items...)
			if len(items) == 0 {
				misses++
			}
		}
		candidates = candidates[count:]
	}
	return page[:min(len(page), limit)], len(page) > limit, nil
}

// enoughFor returns how many of the first candidates it takes to have the given number of repositories.
func enoughFor(repositories int, candidates []Candidate) (count int) {
	for ; count < len(candidates) && repositories > 0; count++ {
		repositories -= max(len(candidates[count].IDs), 1)
	}
	return count
}

// openCandidate does not fail for a repository that is missing or unreadable, but sets its Err. It reads the name's
// record only if the catalogue does not say which repository has the name, or if that one is unreadable.
func (dir *Directory) openCandidate(ctx context.Context, candidate Candidate) (Listed, error) {
	if len(candidate.IDs) == 1 {
		latest, err := dir.latest(ctx, candidate.IDs[0])
		switch {
		case err == nil && latest.Live() && candidate.Matches(latest):
			return Listed{Name: candidate.Name, Snapshot: latest}, nil
		case err == nil:
			return Listed{Err: ErrNotFound}, nil
		case !Unreadable(err):
			return Listed{}, err
		}
	}
	latest, err := dir.Open(ctx, candidate.Name)
	if err != nil && !errors.Is(err, ErrNotFound) && !Unreadable(err) {
		return Listed{}, err
	}
	return Listed{Name: candidate.Name, Snapshot: latest, Err: err}, nil
}
