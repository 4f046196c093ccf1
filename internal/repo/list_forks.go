package repo

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// Forks returns, in order of id, up to limit live forks of source whose ids sort after the given one, and whether
// there are more. It leaves out forks that are damaged, since their names are not known.
func (dir *Directory) Forks(ctx context.Context, source, after manifest.RepoID, limit int, mayRead MayRead) (page []Listed, more bool, err error) {
	ids, err := dir.forks.Candidates(ctx, source)
	if err != nil {
		return nil, false, err
	}
	ids = slices.DeleteFunc(ids, func(id manifest.RepoID) bool { return id.Compare(after) <= 0 })
	open := func(ctx context.Context, id manifest.RepoID) (Listed, error) {
		fork, err := dir.latest(ctx, id)
		switch {
		case Unreadable(err):
			return Listed{Err: ErrNotFound}, nil
		case err != nil:
			return Listed{}, err
		case !fork.Live() || fork.Origin.Repo != source: // A failed creation leaves its keys behind.
			return Listed{Err: ErrNotFound}, nil
		}
		return Listed{Name: Name{fork.Name}, Snapshot: fork}, nil
	}
	return listPage(ctx, ids, limit, open, mayRead)
}
