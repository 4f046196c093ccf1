package repo

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Candidate is a name in lower case, and the repositories that may be live or deleted under it.
type Candidate struct {
	Name Name
	// IDs is empty if only the name's record can tell.
	IDs []manifest.RepoID
}

// Matches reports whether a state is that of a repository that has the candidate's name, and still has its content.
func (c Candidate) Matches(state *snapshot.Snapshot) bool {
	return state.Seq > 0 && !state.Tombstone.Emptied && strings.EqualFold(state.Name, c.Name.text)
}

// Candidates returns, in order, up to limit names that match any of the patterns, begin with prefix and sort after the
// given one, with the ids of their live and deleted repositories. It returns fewer only if there are no more. It opens
// no repository, so an id may be out of date. A name whose record is needed and cannot be read has no ids.
func (dir *Directory) Candidates(ctx context.Context, patterns []string, prefix, after string, limit int) ([]Candidate, error) {
	selection := catalogue.Selection{Patterns: patterns, Prefix: strings.ToLower(prefix)}
	source, err := dir.candidatesAfter(ctx, selection, strings.ToLower(after), catalogue.Live, catalogue.Deleted)
	if err != nil {
		return nil, err
	}
	candidates, err := source.next(ctx, limit)
	if err != nil {
		return nil, err
	}
	candidates = candidates[:min(len(candidates), limit)]
	return parallel.Map(ctx, store.Parallel, candidates, func(ctx context.Context, candidate Candidate) (Candidate, error) {
		if len(candidate.IDs) > 0 {
			return candidate, nil
		}
		bound, err := dir.binding(ctx, candidate.Name)
		if Unreadable(err) {
			return candidate, nil
		}
		return Candidate{candidate.Name, bound.IDs()}, err
	})
}

// NamesWithPrefix returns, in order, the names that begin with a prefix in lower case and that may have a live
// repository.
func (dir *Directory) NamesWithPrefix(ctx context.Context, prefix string) (listed []Name, _ error) {
	selection := catalogue.Selection{Patterns: []string{catalogue.Everything}, Prefix: prefix}
	source, err := dir.candidatesAfter(ctx, selection, "", catalogue.Live)
	if err != nil {
		return nil, err
	}
	candidates, err := source.next(ctx, math.MaxInt)
	for _, candidate := range candidates {
		listed = append(listed, candidate.Name)
	}
	return listed, err
}

// candidateSource reads the candidates of one list, in order of name.
type candidateSource struct {
	store     store.Store
	selection catalogue.Selection
	// sets is empty if the catalogue cannot be used. The records of names are then listed.
	sets []catalogue.Set
	// after is the last name that was read.
	after string
	// ungranted counts the names that were returned only because they may be public. It stops at maxUngranted,
	// unless that is zero.
	ungranted, maxUngranted int
}

func (dir *Directory) candidatesAfter(ctx context.Context, selection catalogue.Selection, after string, sets ...catalogue.Set) (*candidateSource, error) {
	source := &candidateSource{store: dir.registry.Store, selection: selection, after: after}
	usable, err := dir.hasCatalogue(ctx)
	if usable {
		source.sets = sets
	}
	return source, err
}

// hasCatalogue asks the store each time, since a copy into the store may make the catalogue incomplete.
func (dir *Directory) hasCatalogue(ctx context.Context) (bool, error) {
	if dir.Version() < manifest.Version2 {
		return false, nil
	}
	return catalogue.IsComplete(ctx, dir.registry.Store)
}

// next returns at least count more candidates, unless there are no more.
func (s *candidateSource) next(ctx context.Context, count int) (candidates []Candidate, _ error) {
	if len(s.sets) == 0 {
		return s.remainingNames(ctx)
	}
	found, err := catalogue.Find(ctx, s.store, s.selection, s.after, count, s.sets...)
	for _, candidate := range found {
		candidates = append(candidates, Candidate{Name{candidate.Name}, candidate.IDs})
		s.after = candidate.Name
	}
	return candidates, err
}

// remainingNames lists all the records under the prefix. MinIO cannot be relied on to start within them: see the
// escapes of package catalogue.
func (s *candidateSource) remainingNames(ctx context.Context) (candidates []Candidate, _ error) {
	var names []string
	for key, err := range s.store.Keys(ctx, keys.NamePrefix+s.selection.Prefix) {
		if err != nil {
			return nil, err
		}
		if name := strings.TrimPrefix(key, keys.NamePrefix); name > s.after {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		if s.maySelect(name) {
			candidates = append(candidates, Candidate{Name: Name{name}})
		}
		s.after = name
	}
	return candidates, nil
}

// maySelect judges a repository by its name alone.
func (s *candidateSource) maySelect(name string) bool {
	switch {
	case !s.selection.HasPrefixAndWords(name):
		return false
	case s.selection.Matches(name):
		return true
	}
	s.ungranted++
	return s.selection.Public && (s.maxUngranted == 0 || s.ungranted <= s.maxUngranted)
}
