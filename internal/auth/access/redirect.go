package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/repo"
)

// Follow fails unless c has a level of access to the repository that a former name leads to. Grants on the
// former name count for nothing. If c may not read the repository, the name looks like a missing one.
func (c Caller) Follow(ctx context.Context, redirect *repo.Redirect, level Level) error {
	if !c.MayRead(redirect.To, redirect.State) {
		return repo.NotFound(redirect.From)
	}
	trace.From(ctx).FollowRename(redirect.From.String(), redirect.To.String())
	return c.require(level, redirect.To)
}

// Resolve is Authorize for a name that may be a former one. It returns the name that the request must use
// from here on. If c has the level for a repository that is missing or damaged, that is left for the request to find.
func (c Caller) Resolve(ctx context.Context, repos *repo.Directory, name repo.Name, level Level) (repo.Name, error) {
	trace.From(ctx).SetRepository(name.String())
	if c.Anonymous() {
		return name, ErrUnauthenticated
	}
	view, err := c.OpenFor(ctx, repos, name, level)
	switch {
	case err == nil:
		return view.name, nil
	case c.Has(Read, name) && (errors.Is(err, repo.ErrNotFound) || repo.Unreadable(err)):
		return name, c.require(level, name)
	}
	return name, err
}

// Admit is Resolve, but reads nothing if c has the level for name. So it may return a former name, and suits only
// a request that goes on to call OpenFor or Follow.
func (c Caller) Admit(ctx context.Context, repos *repo.Directory, name repo.Name, level Level) (repo.Name, error) {
	if c.Has(level, name) {
		trace.From(ctx).SetRepository(name.String())
		return name, nil
	}
	return c.Resolve(ctx, repos, name, level)
}

// ExplainRedirect is for the error of a request that follows no redirect. It adds the new name, if c may know it.
func (c Caller) ExplainRedirect(err error) error {
	if redirect := repo.AsRedirect(err); redirect != nil && c.MayRead(redirect.To, redirect.State) {
		return fmt.Errorf("%w: it was renamed to %s, and this request takes only a repository's current name", err, redirect.To)
	}
	return err
}
