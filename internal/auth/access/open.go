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
// may not read looks like a missing one.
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
	return fmt.Errorf("%w: %s has no %s access to %s", ErrForbidden, c.User, level, name)
}

// Open returns a view that holds every change acknowledged before the call. Access is decided on the
// snapshot that the view holds, so a change of visibility cannot come between the check and the read.
// To a caller without a grant, a private or damaged repository looks like a missing one.
func (c Caller) Open(ctx context.Context, repos *repo.Directory, name repo.Name) (*View, error) {
	trace.From(ctx).SetRepository(name.String())
	s, err := repos.Open(ctx, name)
	if err != nil && !errors.Is(err, repo.ErrNotFound) && !repo.Unreadable(err) {
		return nil, err
	}
	if !c.MayRead(name, s) {
		return nil, repo.NotFound(name)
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
