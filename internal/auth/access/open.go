package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// Authorize fails unless c has a level of access to a repository. It is for writes and administration,
// since reads go through Open. It reads the store only to choose an error: a private repository that c
// may not read looks like a missing one. It follows no redirect: see Resolve.
func (c Caller) Authorize(ctx context.Context, repos *repo.Directory, name repo.Name, level Level) error {
	trace.From(ctx).SetRepository(name.String())
	switch {
	case c.Has(level, name):
		return nil
	case c.Anonymous():
		return ErrUnauthenticated
	case !c.Has(Read, name):
		if _, err := c.Open(ctx, repos, name); err != nil {
			return err
		}
	}
	return c.lacks(level, name)
}

func (c Caller) lacks(level Level, name repo.Name) error {
	return fmt.Errorf("%w: %s has no %s access to %s", ErrForbidden, c.User, level, name)
}

// require is for a repository that c is known to be allowed to read, if only because it is public.
func (c Caller) require(level Level, name repo.Name) error {
	if level == Read || c.Has(level, name) {
		return nil
	}
	return c.lacks(level, name)
}

// Open returns a view that holds every change acknowledged before the call. Access is decided on the
// snapshot that the view holds, so a change of visibility or of name cannot come between the check and the read.
// To a caller without a grant, a private or damaged repository looks like a missing one.
//
// If name is a former name, access is decided on the current one, which View.CurrentName returns.
func (c Caller) Open(ctx context.Context, repos *repo.Directory, name repo.Name) (*View, error) {
	return c.OpenFor(ctx, repos, name, Read)
}

// OpenFor is Open for a request that needs a level of access.
func (c Caller) OpenFor(ctx context.Context, repos *repo.Directory, name repo.Name, level Level) (*View, error) {
	trace.From(ctx).SetRepository(name.String())
	s, err := repos.Open(ctx, name)
	switch redirect := repo.AsRedirect(err); {
	case redirect != nil:
		err = c.Follow(ctx, redirect, level)
		name = redirect.To
		s = redirect.State
	case err != nil && !errors.Is(err, repo.ErrNotFound) && !repo.Unreadable(err):
	case !c.MayRead(name, s):
		err = repo.NotFound(name)
	case err == nil:
		err = c.require(level, name)
	}
	if err != nil {
		return nil, err
	}
	return &View{Snapshot: s, name: name, finder: repos.Visible, granted: c.Has(Read, name), caller: c}, nil
}

// MayRead reports whether c may read a repository. s is nil if the repository could not be opened.
func (c Caller) MayRead(name repo.Name, s *snapshot.Snapshot) bool {
	return c.Has(Read, name) || s != nil && s.Public
}
