package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/census"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/names"
	"github.com/refkeeper/refkeeper/internal/store"
)

// copyStateKey is in every store that has been the destination of a copy.
const copyStateKey = "copy/state"

// surveyed is a repository as its newest readable manifest describes it.
type surveyed struct {
	Subject
	time manifest.Time
	// claims says that the name's record should be bound to it.
	claims bool
	// unborn says that it has no pointer, and that nothing shows it ever had one.
	unborn bool
}

// find returns the repository of a name. If the name's record is lost, it looks
// for the name in the manifests of all repositories.
func (s *Service) find(ctx context.Context, name string) (Subject, error) {
	binding, err := names.Load(ctx, s.Registry.Store, name)
	if binding.Exists() {
		return Subject{ID: binding.ID, Name: name, asked: true}, nil
	}
	if err != nil && !errors.Is(err, store.ErrCorrupt) {
		return Subject{}, err
	}
	subjects, err := s.survey(ctx, name)
	if err != nil {
		return Subject{}, err
	}
	for _, subject := range subjects {
		if strings.EqualFold(subject.Name, name) && len(subject.naming) > 0 {
			subject.asked = true
			return subject, nil
		}
	}
	return Subject{}, fmt.Errorf("%w: %s", names.ErrNotFound, name)
}

// All returns the store's own records and then, in order of name, every repository that
// has or had a pointer. Deleted ones and those that have lost their names are among them.
func (s *Service) All(ctx context.Context) ([]Subject, error) {
	subjects, err := s.survey(ctx, "")
	return append([]Subject{{}}, subjects...), err
}

// survey goes by the mutable keys, and also by the manifests, which find a repository that
// has lost all of those. A copy that was cut off or refused a repository leaves manifests
// too, so in a store that was copied to, they count only for a name that is sought.
func (s *Service) survey(ctx context.Context, sought string) ([]Subject, error) {
	c, err := census.Take(ctx, s.Registry.Store)
	if err != nil {
		return nil, err
	}
	all := map[manifest.RepoID]*surveyed{}
	if sought != "" || !slices.Contains(c.Keys, copyStateKey) {
		for entry, err := range s.Registry.Store.List(ctx, manifest.RepoPrefix) {
			if err != nil {
				return nil, err
			}
			id, _ := manifest.RepoOf(entry.Key)
			if _, isManifest := manifest.ParseLink(entry.Key); isManifest && all[id] == nil {
				all[id] = &surveyed{Subject: Subject{ID: id}}
			}
		}
	}
	for _, id := range c.IDs {
		all[id] = &surveyed{Subject: Subject{ID: id}}
	}
	for text, name := range c.Names {
		for _, id := range name.IDs() {
			all[id].Name = text
		}
	}
	repos := slices.Collect(maps.Values(all))
	if err := blobs.Each(ctx, repos, func(ctx context.Context, r *surveyed) error { return s.describe(ctx, r, sought) }); err != nil {
		return nil, err
	}
	repos = slices.DeleteFunc(repos, func(r *surveyed) bool { return r.unborn && !r.claims })
	repos, err = s.inspectNames(ctx, c, repos)
	slices.SortFunc(repos, func(a, b *surveyed) int {
		return cmp.Or(strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)), a.ID.Compare(b.ID))
	})
	subjects := make([]Subject, len(repos))
	for i, r := range repos {
		subjects[i] = r.Subject
	}
	return subjects, err
}

func (s *Service) describe(ctx context.Context, r *surveyed, sought string) error {
	latest, err := s.Registry.Repo(r.ID).Latest(ctx)
	r.unborn = err == nil && latest.Seq == 0
	if errors.Is(err, store.ErrCorrupt) || r.unborn && sought != "" {
		var c *chain
		if c, err = s.readChain(ctx, r.ID); err == nil {
			latest, err = c.newestReadable(ctx)
		}
	}
	if errors.Is(err, manifest.ErrNewer) {
		return nil // Its inspection says so.
	}
	if err != nil || latest == nil || latest.Seq == 0 {
		return err
	}
	r.Name, r.Deleted, r.time = cmp.Or(latest.Name, r.Name), latest.Deleted(), latest.Time
	r.claims = latest.HoldsName() && (!r.unborn || strings.EqualFold(latest.Name, sought))
	return nil
}
