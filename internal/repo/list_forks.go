package repo

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// Forks returns, in order of id, up to limit live forks of source whose ids sort after the given one, and whether
// there are more. It leaves out forks that are damaged.
func (dir *Directory) Forks(ctx context.Context, source, after manifest.RepoID, limit int, reader Reader) (page []Listed, more bool, err error) {
	catalogued, err := dir.hasCatalogue(ctx)
	if err != nil {
		return nil, false, err
	}
	next := func(ctx context.Context, count int) (candidates []Candidate, err error) {
		var ids []manifest.RepoID
		if catalogued {
			ids, err = catalogue.FindForks(ctx, dir.registry.Store, catalogue.Selection{Patterns: reader.Patterns, Public: true}, source, after, count)
		} else {
			ids, err = dir.possibleForks(ctx, source, after)
		}
		for _, id := range ids {
			candidates = append(candidates, Candidate{IDs: []manifest.RepoID{id}})
			after = id
		}
		return candidates, err
	}
	return listPage(ctx, limit, next, func(ctx context.Context, candidate Candidate) ([]Listed, error) {
		fork, err := dir.latest(ctx, candidate.IDs[0])
		switch {
		case Unreadable(err):
			return nil, nil
		case err != nil:
			return nil, err
		case !fork.Live() || fork.Origin.Repo != source || !reader.MayRead(Name{fork.Name}, fork):
			return nil, nil
		}
		return []Listed{{Name: Name{fork.Name}, Snapshot: fork}}, nil
	})
}

// possibleForks returns, in order, all the ids after the given one that may be of forks of source, without the
// catalogue. In format 1 they are the holders of its pins, which leaves out the forks that share nothing with it
// any more. In format 2 the catalogue is being rebuilt, and until then any repository may be one.
func (dir *Directory) possibleForks(ctx context.Context, source, after manifest.RepoID) (ids []manifest.RepoID, _ error) {
	if dir.Version() < manifest.Version2 {
		pins, err := dir.registry.Blobs.Pins(ctx, source, "")
		if err != nil {
			return nil, err
		}
		for _, pin := range pins {
			ids = append(ids, pin.Holder)
		}
	} else {
		listing, err := census.List(ctx, dir.registry.Store)
		if err != nil {
			return nil, err
		}
		for _, key := range listing.Keys {
			if id, isPointer := manifest.RepoOfPointer(key); isPointer {
				ids = append(ids, id)
			}
		}
	}
	ids = slices.DeleteFunc(ids, func(id manifest.RepoID) bool { return id.Compare(after) <= 0 })
	slices.SortFunc(ids, manifest.RepoID.Compare)
	return slices.Compact(ids), nil
}
