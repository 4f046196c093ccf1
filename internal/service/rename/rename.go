// Package rename gives a repository another name at a caller's request. The API and the pages share it.
package rename

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
)

// Repository renames a repository, if the caller has admin access to both names. newName is as a user types it.
//
// The right to create the new name is not enough. The repository brings along its rules, its webhooks and its
// visibility, and only an admin of a name may choose those.
func Repository(ctx context.Context, lifecycle *repo.Lifecycle, caller access.Caller, name repo.Name, newName string) (*snapshot.Snapshot, error) {
	if err := caller.Authorize(ctx, lifecycle.Repos, name, access.Administer); err != nil {
		return nil, err
	}
	to, err := repo.ParseName(newName)
	if err != nil {
		return nil, err
	}
	if !caller.Has(access.Administer, to) {
		return nil, fmt.Errorf("%w: a rename needs admin access to the new name too, and %s has none to %s", access.ErrForbidden, caller.User, to)
	}
	renamed, err := lifecycle.Rename(ctx, name, to, caller.Actor)
	return renamed, usage.ShowOwnerTotal(err, caller.ReadsAllOf)
}
