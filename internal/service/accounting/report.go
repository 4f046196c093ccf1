package accounting

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Query selects a page of usage.
type Query struct {
	ByOwner bool
	// Name, unless it is empty, is the only OWNER or OWNER/NAME to report on, as the user typed it.
	Name  string
	After string
	Limit int
	// Recount measures every repository of the page again.
	Recount bool
}

// Page is in order of name. It may have fewer rows than were asked for, and still have a Next.
type Page struct {
	Rows []usage.Row
	Next string
}

// Report returns a page of the usage that a caller may see: that of the repositories for which it has a grant, or
// that of the owners which a grant covers entirely. That a repository is public counts for nothing.
func (s *Service) Report(ctx context.Context, caller access.Caller, query Query) (_ Page, err error) {
	query.After = catalogue.CleanCursor(strings.ToLower(query.After))
	if query.Name != "" {
		query.Name, err = ParseName(query.Name)
		if err != nil {
			return Page{}, err
		}
	}
	if query.Recount {
		if err := caller.MayManageServer(); err != nil {
			return Page{}, err
		}
	}
	switch {
	case query.ByOwner && query.Recount:
		return Page{}, fault.New(fault.BadRequest, "bad request: only a list by repository can be recounted, and that mends its owners' totals too")
	case query.ByOwner && !usage.IsOwner(query.Name):
		return Page{}, fault.Errorf(fault.BadRequest, "bad request: a list by owner takes the name of an owner, such as %q", usage.OwnerOf(query.Name))
	case query.ByOwner:
		return s.byOwner(ctx, caller, query)
	case !usage.IsOwner(query.Name):
		return s.ofRepository(ctx, caller, query.Name)
	}
	return s.byRepository(ctx, caller, query)
}

// Granted returns the states of the listed repositories whose usage a caller may see.
func Granted(caller access.Caller, listed []repo.Listed) (states []*snapshot.Snapshot) {
	for _, l := range listed {
		if l.Err == nil && caller.Has(access.Read, l.Name) {
			states = append(states, l.Snapshot)
		}
	}
	return states
}

// rowOf returns the present usage of an owner or a name. It has no figures if that stores nothing.
func (s *Service) rowOf(ctx context.Context, name string) (usage.Row, error) {
	if usage.IsOwner(name) {
		s.Usage.CatchUpOwners(ctx, func(owner string) bool { return owner == name })
		return s.storedRow(ctx, name)
	}
	rows, err := s.Usage.Repositories(ctx, []usage.Candidate{{Name: name}}, true)
	if len(rows) == 0 {
		return usage.Row{}, err
	}
	return rows[0], err
}

func (s *Service) storedRow(ctx context.Context, owner string) (usage.Row, error) {
	figures, err := s.Usage.Stored(ctx, owner)
	return usage.Row{Name: owner, Figures: figures}, err
}

// ofRepository follows a former name, unless the caller may see deleted repositories that still store bytes under it.
func (s *Service) ofRepository(ctx context.Context, caller access.Caller, text string) (Page, error) {
	name, err := repo.ParseName(text)
	if err != nil {
		return Page{}, err
	}
	page, err := s.ofName(ctx, caller, name)
	if !errors.Is(err, repo.ErrNotFound) && !errors.Is(err, access.ErrForbidden) {
		return page, err
	}
	view, openErr := caller.Open(ctx, s.Repos, name)
	if openErr != nil || view.HasName(text) {
		return page, err
	}
	return s.ofName(ctx, caller, view.CurrentName())
}

func (s *Service) ofName(ctx context.Context, caller access.Caller, name repo.Name) (Page, error) {
	if !caller.Has(access.Read, name) {
		return Page{}, fmt.Errorf("%w: seeing the usage of %s needs a grant for it", access.ErrForbidden, name)
	}
	row, err := s.rowOf(ctx, strings.ToLower(name.String()))
	if err == nil && row.Name == "" {
		err = repo.NotFound(name)
	}
	return Page{Rows: []usage.Row{row}}, err
}

func (s *Service) byRepository(ctx context.Context, caller access.Caller, query Query) (page Page, _ error) {
	prefix := ""
	if query.Name != "" {
		prefix = query.Name + "/"
	}
	found, err := s.findNames(ctx, caller, prefix, query.After, query.Limit+1)
	if err != nil {
		return page, err
	}
	var names []string
	names, page.Next = firstOf(slices.Sorted(maps.Keys(found)), query.Limit)
	var candidates []usage.Candidate
	for _, name := range names {
		candidates = append(candidates, usage.Candidate{Name: name, IDs: found[name]})
	}
	page.Rows, err = s.Usage.Repositories(ctx, candidates, query.Recount)
	return page, err
}

// firstOf returns up to limit names, and the cursor of the next page if there are more.
func firstOf(names []string, limit int) (page []string, next string) {
	if len(names) <= limit {
		return names, ""
	}
	return names[:limit], names[limit-1]
}

// findNames returns at least the first count names that may hold bytes and that the caller has a grant for, with the
// ids that the catalogue has for them. A grant for a single name needs no search.
func (s *Service) findNames(ctx context.Context, caller access.Caller, prefix, after string, count int) (map[string][]manifest.RepoID, error) {
	isSelected := func(text string) bool {
		name, err := repo.ParseName(text)
		return err == nil && text > after && strings.HasPrefix(text, prefix) && caller.Has(access.Read, name)
	}
	found := map[string][]manifest.RepoID{}
	var wildcards, starts []string
	for _, pattern := range caller.Reader().Patterns {
		start, _, isWildcard := strings.Cut(pattern, "*")
		switch {
		case !isWildcard && isSelected(pattern):
			found[pattern] = nil
		case isWildcard && (strings.HasPrefix(start, prefix) || strings.HasPrefix(prefix, start)):
			wildcards = append(wildcards, pattern)
			starts = append(starts, max(start, prefix)) // The longer of the two.
		}
	}
	if len(wildcards) == 0 {
		return found, nil
	}
	emptied, err := search(ctx, s.Usage.EmptiedNames, starts, after, count, isSelected)
	if err != nil {
		return nil, err
	}
	for _, name := range emptied {
		found[name] = nil
	}
	candidates, err := s.Repos.Candidates(ctx, wildcards, prefix, after, count)
	for _, candidate := range candidates {
		if name := candidate.Name.String(); isSelected(name) {
			found[name] = candidate.IDs
		}
	}
	return found, err
}

func (s *Service) byOwner(ctx context.Context, caller access.Caller, query Query) (page Page, _ error) {
	if query.Name != "" && !caller.ReadsAllOf(query.Name) {
		return page, fmt.Errorf(`%w: seeing the total of %s needs a grant for "%[2]s/*"`, access.ErrForbidden, query.Name)
	}
	if err := s.Repos.RequireVersion2(ctx, "usage by owner"); err != nil {
		return page, err
	}
	if query.Name != "" {
		row, err := s.rowOf(ctx, query.Name)
		return Page{Rows: []usage.Row{row}}, err
	}
	isSelected := func(owner string) bool { return owner > query.After && caller.ReadsAllOf(owner) }
	s.Usage.CatchUpOwners(ctx, isSelected)
	var starts []string
	for _, pattern := range caller.Reader().Patterns {
		if strings.HasSuffix(pattern, "*") {
			start, _, _ := strings.Cut(usage.OwnerOf(pattern), "*")
			starts = append(starts, start)
		}
	}
	owners, err := search(ctx, s.Usage.OwnerNames, starts, query.After, query.Limit+1, isSelected)
	if err != nil {
		return page, err
	}
	owners, page.Next = firstOf(owners, query.Limit)
	page.Rows, err = parallel.Map(ctx, store.Parallel, owners, s.storedRow)
	return page, err
}

// readPage returns, in order, up to limit names that begin with prefix and sort after the given text.
type readPage func(ctx context.Context, prefix, after string, limit int) ([]string, error)

// search returns, in order, at least the first count selected names of a list that begin with one of the starts.
func search(ctx context.Context, read readPage, starts []string, after string, count int, isSelected func(string) bool) (found []string, _ error) {
	slices.Sort(starts)
	searched := ""
	for i, start := range starts {
		if i > 0 && strings.HasPrefix(start, searched) {
			continue
		}
		searched = start
		for more := start >= after || strings.HasPrefix(after, start); more && len(found) < count; {
			page, err := read(ctx, start, after, store.MaxPage)
			if err != nil {
				return nil, err
			}
			for _, name := range page {
				after = name
				if isSelected(name) {
					found = append(found, name)
				}
			}
			more = len(page) == store.MaxPage
		}
	}
	return found, nil
}
