// Package create makes an empty repository at a caller's request. The API and the pages share it.
package create

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// Request describes a new repository, as a user types it.
type Request struct {
	Name string
	// ObjectFormat is SHA-1 if it is empty.
	ObjectFormat string
	Public       bool
}

// Repository creates a repository, if the caller may.
func Repository(ctx context.Context, lifecycle *repo.Lifecycle, settings *repo.Settings, caller access.Caller, r Request) (*snapshot.Snapshot, error) {
	name, err := Authorize(ctx, caller, r.Name)
	if err != nil {
		return nil, err
	}
	formatName := strings.ToLower(strings.ReplaceAll(r.ObjectFormat, "-", ""))
	format, err := object.ParseFormat(cmp.Or(formatName, string(object.SHA1)))
	if err != nil {
		return nil, fault.Errorf(fault.BadRequest, "bad request: %w", err)
	}
	if r.Public && !caller.Has(access.Administer, name) {
		return nil, fmt.Errorf("%w: a public repository needs admin access to %s", access.ErrForbidden, name)
	}
	created, err := lifecycle.Create(ctx, name, format, caller.Actor)
	if err != nil || !r.Public {
		return created, err
	}
	return settings.SetPublic(ctx, name, true, caller.Actor)
}

// Authorize parses the name of a new repository, and checks that the caller may create it. That
// needs write access to all refs, since a fork or an undeleted repository may come with any ref.
func Authorize(ctx context.Context, caller access.Caller, typed string) (repo.Name, error) {
	name, err := repo.ParseName(typed)
	trace.From(ctx).SetRepository(name.String())
	switch {
	case err != nil:
		return name, err
	case caller.Anonymous():
		return name, access.ErrUnauthenticated
	}
	return name, caller.MayChange(name, access.AllRefs)
}
