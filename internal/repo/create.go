package repo

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/naming"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/repair"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
)

// errStaleLookup means that the repository was deleted, renamed or replaced since its name was looked up, so
// the lookup must be repeated.
var errStaleLookup = fault.New(fault.Conflict, "refused: the repository was deleted meanwhile: try again")

// Lifecycle creates, forks, renames, deletes and undeletes repositories.
type Lifecycle struct {
	Repos  *Directory
	LFS    *lfs.Store
	Repair *repair.Service
	// Usage may be nil.
	Usage *usage.Meter
}

// Create makes an empty repository.
func (l *Lifecycle) Create(ctx context.Context, name Name, format object.Format, actor manifest.Actor) (*snapshot.Snapshot, error) {
	return l.Repos.create(ctx, name, alwaysAllow, func(manifest.RepoID) (fillDraft, error) {
		return func(draft *publish.Draft) {
			draft.Format = format
			draft.Commit(manifest.Transaction{Action: manifest.Create, Actor: actor})
		}, nil
	})
}

// fillDraft fills in the first manifest of a repository, and calls Draft.Commit.
type fillDraft func(*publish.Draft)

// create publishes the first manifest of a new repository. It first calls prepare with the
// repository's id, so that prepare can store whatever that manifest depends on.
func (dir *Directory) create(ctx context.Context, name Name, mayCreate creationCheck, prepare func(manifest.RepoID) (fillDraft, error)) (*snapshot.Snapshot, error) {
	for range maxTries {
		found, err := dir.reserve(ctx, name, mayCreate)
		if err != nil {
			return nil, err
		}
		if found.answersTo(name) {
			return nil, fmt.Errorf("%w: %s", ErrExists, found.state.Name)
		}
		repo := found.repo
		fill, err := prepare(repo.ID)
		if err != nil {
			return nil, err
		}
		created, err := repo.Publish(ctx, publish.Change{Alone: true, Apply: func(_ context.Context, draft *publish.Draft) error {
			switch {
			case draft.Deleted(), !draft.NotCreated() && !draft.HasName(name.text):
				return errStaleLookup
			case !draft.NotCreated():
				return fmt.Errorf("%w: %s", ErrExists, draft.Name)
			}
			draft.Name = name.String()
			fill(draft)
			return nil
		}})
		if !errors.Is(err, errStaleLookup) {
			return created, err
		}
	}
	return nil, errStaleLookup
}

// reserve returns the repository that is live under a name. If there is none, it binds the name to an id, and returns a
// repository that will exist once its first manifest is published.
func (dir *Directory) reserve(ctx context.Context, name Name, mayCreate creationCheck) (lookup, error) {
	for range backoff.Tries(ctx, maxTries) {
		found, err := dir.find(ctx, name, (*publish.Repo).Latest)
		if err != nil || found.answersTo(name) {
			return found, err
		}
		if err := mayCreate(ctx, name, found); err != nil {
			return lookup{}, err
		}
		if found.state != nil && found.state.Seq == 0 {
			return found, nil
		}
		if _, err := naming.Pass(ctx, dir.registry, name.text, found.state, manifest.NewRepoID()); err != nil {
			return lookup{}, err
		}
	}
	return lookup{}, fault.Errorf(fault.Conflict, "refused: repositories named %s keep being created and deleted: try again", name)
}

// creationCheck decides whether a name that no repository answers to may go to a new one.
type creationCheck func(context.Context, Name, lookup) error

// alwaysAllow is the creationCheck for a caller who asked for a new repository.
func alwaysAllow(context.Context, Name, lookup) error { return nil }
