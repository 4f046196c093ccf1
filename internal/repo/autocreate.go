package repo

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
)

// AutoCreator decides whether a push or an LFS upload may create a repository that does not exist.
type AutoCreator struct {
	Repos  *Directory
	Upkeep *upkeep.Upkeep
	// Enabled is false on a server where only an explicit request creates a repository.
	Enabled bool
}

// Reserve returns the live repository with the given name. If there is none, it binds the name to
// an id, and returns a repository that will exist once its first manifest is published.
func (a *AutoCreator) Reserve(ctx context.Context, name Name) (*publish.Repo, error) {
	found, err := a.Repos.reserve(ctx, name, a.check)
	return found.repo, err
}

// MayCreate returns the error with which a push would be refused because the repository does not
// exist, or nil. The error reveals a deletion, so only callers who may write there may see it.
func (a *AutoCreator) MayCreate(ctx context.Context, name Name) error {
	found, err := a.Repos.find(ctx, name, (*publish.Repo).Latest)
	if err != nil || found.answersTo(name) {
		return err
	}
	return a.check(ctx, name, found)
}

// check is the creationCheck for a push or an LFS upload. It refuses the name of a recently deleted
// repository: the user may not know of the deletion, and a new repository would lack the old rules.
// It refuses a former name for the same reason, and does not say what became of its repository.
func (a *AutoCreator) check(ctx context.Context, name Name, found lookup) error {
	last, err := a.Repos.lastHolder(ctx, name, found)
	if err != nil {
		return err
	}
	if last != nil && !last.HasName(name.text) {
		return fmt.Errorf(`%w: %s: a push creates no repository under a name that was in use before: `+
			`run "refkeeper repo create %[2]s" first`, ErrNotFound, name)
	}
	if last != nil && last.Deleted() && a.Upkeep.Retains(ctx, last.Tombstone) {
		return fmt.Errorf(`%w: %s was deleted: bring it back with "refkeeper repo undelete %[2]s", `+
			`or start a new one with "refkeeper repo create %[2]s" or "repo import"`, ErrNotFound, name)
	}
	if !a.Enabled {
		return fmt.Errorf(`%w: %s: this server does not create repositories on push: run "refkeeper repo create %[2]s" or "repo import" first`, ErrNotFound, name)
	}
	return nil
}
