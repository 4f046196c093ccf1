package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/store"
)

// findByName returns the repository that has a name. If the name's record is known to be lost, or is absent and
// searchStore is set, it looks for the name in the manifests of all repositories.
func (s *Service) findByName(ctx context.Context, name string, searchStore bool) (Subject, error) {
	binding, err := names.Load(ctx, s.Registry.Store, name)
	if binding.Exists() {
		return s.findAmong(ctx, binding.IDs(), name)
	}
	if err != nil && !errors.Is(err, store.ErrCorrupt) {
		return Subject{}, err
	}
	if err == nil && !searchStore {
		return Subject{}, fmt.Errorf("%w: %s", names.ErrNotFound, name)
	}
	subjects, err := s.listRepositories(ctx, name)
	if err != nil {
		return Subject{}, err
	}
	for _, subject := range subjects {
		if strings.EqualFold(subject.Name, name) && len(subject.nameFindings) > 0 {
			return subject, nil
		}
	}
	return Subject{}, fmt.Errorf("%w: %s", names.ErrNotFound, name)
}

// findAmong returns the first of the repositories that is not known to have another name. A name stays bound to a
// repository that was renamed, and gives no access to it.
func (s *Service) findAmong(ctx context.Context, ids []manifest.RepoID, name string) (Subject, error) {
	for _, id := range ids {
		loaded := Subject{ID: id, Name: name}
		if err := s.loadState(ctx, &loaded, ""); err != nil {
			return Subject{}, err
		}
		if strings.EqualFold(loaded.Name, name) || strings.EqualFold(loaded.mayHaveName, name) {
			return Subject{ID: id, Name: name}, nil
		}
	}
	return Subject{}, fmt.Errorf("%w: %s", names.ErrNotFound, name)
}

// All returns the store's own records and then, in order of name, every repository that
// has or had a pointer. Deleted ones and those that have lost their names are among them.
func (s *Service) All(ctx context.Context) ([]Subject, error) {
	subjects, err := s.listRepositories(ctx, "")
	return append([]Subject{{}}, subjects...), err
}

// listRepositories finds repositories by their mutable keys, and also by their manifests, in case a repository has
// no mutable key left. But an interrupted copy also leaves manifests without a pointer. So in a store that a copy
// has written to, manifests alone count only when a name is sought.
func (s *Service) listRepositories(ctx context.Context, sought string) ([]Subject, error) {
	listing, err := census.Take(ctx, s.Registry.Store)
	if err != nil {
		return nil, err
	}
	all := map[manifest.RepoID]*Subject{}
	if sought != "" || !slices.Contains(listing.Keys, keys.CopyState) {
		for entry, err := range s.Registry.Store.List(ctx, keys.RepoPrefix) {
			if err != nil {
				return nil, err
			}
			id, _ := manifest.RepoOf(entry.Key)
			if _, isManifest := manifest.ParseLink(entry.Key); isManifest && all[id] == nil {
				all[id] = &Subject{ID: id}
			}
		}
	}
	for _, id := range listing.IDs {
		all[id] = &Subject{ID: id}
	}
	for text, name := range listing.Names {
		for _, id := range name.IDs() {
			all[id].Name = text
		}
	}
	repos := slices.Collect(maps.Values(all))
	err = parallel.Each(ctx, store.Parallel, repos, func(ctx context.Context, repo *Subject) error { return s.loadState(ctx, repo, sought) })
	if err != nil {
		return nil, err
	}
	repos = slices.DeleteFunc(repos, func(repo *Subject) bool { return repo.neverCreated && !repo.shouldHoldName })
	repos, err = s.inspectNames(ctx, listing, repos)
	slices.SortFunc(repos, func(a, b *Subject) int {
		return cmp.Or(strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)), a.ID.Compare(b.ID))
	})
	subjects := make([]Subject, len(repos))
	for i, repo := range repos {
		subjects[i] = *repo
	}
	return subjects, err
}

// loadState fills in repo from its newest readable manifest.
func (s *Service) loadState(ctx context.Context, repo *Subject, sought string) error {
	latest, err := s.Registry.Repo(repo.ID).Latest(ctx)
	repo.neverCreated = err == nil && latest.Seq == 0
	damaged := errors.Is(err, store.ErrCorrupt)
	if damaged || repo.neverCreated && sought != "" {
		var manifests *chain
		manifests, err = s.readChain(ctx, repo.ID)
		if err == nil {
			latest, err = manifests.newestReadable(ctx)
		}
	}
	if errors.Is(err, codec.ErrNewer) {
		return nil // The repository's inspection reports this.
	}
	if err != nil || latest == nil || latest.Seq == 0 {
		return err
	}
	s.Registry.RaiseVersion(latest.Version) // The manifest may have been found without the pointer.
	repo.Name = cmp.Or(latest.Name, repo.Name)
	repo.Deleted = latest.Deleted()
	repo.changedAt = latest.Time
	repo.deletedAt = latest.Tombstone.Time
	repo.formerNames = latest.FormerNames
	if damaged {
		repo.mayHaveName = latest.Renaming.To
	}
	repo.shouldHoldName = latest.HoldsName() && (!repo.neverCreated || strings.EqualFold(latest.Name, sought))
	return nil
}
