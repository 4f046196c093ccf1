package repo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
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

// MayRead reports whether the user may know that a repository exists. s is nil if the repository
// cannot be read.
type MayRead func(name Name, s *snapshot.Snapshot) bool

// List returns, in order of name, up to limit repositories whose names sort after the given one,
// and whether there are more. Repositories that the user may not read do not count as more, since
// that would reveal them.
func (dir *Directory) List(ctx context.Context, after string, limit int, mayRead MayRead) (page []Listed, more bool, err error) {
	names, err := dir.Names(ctx, after)
	if err != nil {
		return nil, false, err
	}
	return dir.ListOf(ctx, names, limit, mayRead)
}

// ListOf is like List, but chooses among the given names, which must come from Names.
func (dir *Directory) ListOf(ctx context.Context, names []Name, limit int, mayRead MayRead) (page []Listed, more bool, err error) {
	return listPage(ctx, names, limit, dir.openForList, mayRead)
}

// listPage opens candidates in order, until it has found one more than limit that exist and that the user may read.
func listPage[T any](ctx context.Context, candidates []T, limit int, open func(context.Context, T) (Listed, error), mayRead MayRead) (page []Listed, more bool, err error) {
	for len(candidates) > 0 && len(page) <= limit {
		count := min(len(candidates), limit+1-len(page))
		opened, err := parallel.Map(ctx, store.Parallel, candidates[:count], open)
		if err != nil {
			return nil, false, err
		}
		for _, listed := range opened {
			if !errors.Is(listed.Err, ErrNotFound) && mayRead(listed.Name, listed.Snapshot) {
				page = append(page, listed)
			}
		}
		candidates = candidates[count:]
	}
	return page[:min(len(page), limit)], len(page) > limit, nil
}

// openForList does not fail for a repository that is missing or unreadable, but sets its Err.
func (dir *Directory) openForList(ctx context.Context, name Name) (Listed, error) {
	latest, err := dir.Open(ctx, name)
	if err != nil && !errors.Is(err, ErrNotFound) && !Unreadable(err) {
		return Listed{}, err
	}
	return Listed{Name: name, Snapshot: latest, Err: err}, nil
}

// Names returns, in order and in lower case, the names that sort after the given one. It includes
// the names of private and of deleted repositories.
func (dir *Directory) Names(ctx context.Context, after string) ([]Name, error) {
	return dir.listNames(ctx, "", strings.ToLower(after))
}

// NamesWithPrefix is like Names, but lists only the names that begin with a prefix in lower case.
func (dir *Directory) NamesWithPrefix(ctx context.Context, prefix string) ([]Name, error) {
	return dir.listNames(ctx, prefix, "")
}

func (dir *Directory) listNames(ctx context.Context, prefix, after string) (listed []Name, err error) {
	for key, err := range dir.registry.Store.Keys(ctx, keys.NamePrefix+prefix) {
		if err != nil {
			return nil, err
		}
		if name := strings.TrimPrefix(key, keys.NamePrefix); name > after {
			listed = append(listed, Name{text: name})
		}
	}
	slices.SortFunc(listed, func(a, b Name) int { return strings.Compare(a.text, b.text) })
	return listed, nil
}
