package repo

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
)

// LFSUploads stores LFS objects in a repository. It creates the repository if need be, and notices
// if it is deleted during an upload.
type LFSUploads struct {
	Creator *AutoCreator
	LFS     *lfs.Store
	// Usage checks a batch of uploads against quotas. It may be nil.
	Usage *usage.Meter
}

// OpenOrCreate opens a repository for an LFS upload, or creates it. An upload comes before the push
// that would create the repository, so the object format is left for that push to choose.
func (u *LFSUploads) OpenOrCreate(ctx context.Context, name Name, actor manifest.Actor) (*snapshot.Snapshot, error) {
	latest, err := u.Creator.Repos.Open(ctx, name)
	if !errors.Is(err, ErrNotFound) {
		return latest, err
	}
	latest, err = u.Creator.Repos.create(ctx, name, u.Creator.check, func(manifest.RepoID) (fillDraft, error) {
		return func(draft *publish.Draft) {
			draft.Format = object.SHA1
			draft.AnyFormat = true
			draft.Commit(manifest.Transaction{Action: manifest.Create, Actor: actor})
		}, nil
	})
	if errors.Is(err, ErrExists) {
		return u.Creator.Repos.Open(ctx, name)
	}
	return latest, err
}

// Put stores an upload, and fails if the repository was deleted meanwhile.
func (u *LFSUploads) Put(ctx context.Context, into *snapshot.Snapshot, upload lfs.Upload) error {
	if err := u.LFS.Put(ctx, into, upload); err != nil {
		return err
	}
	current, err := u.Creator.Repos.latest(ctx, into.Repo)
	if err == nil && !current.Live() {
		return fault.New(fault.Conflict, "refused: the repository was deleted during the upload")
	}
	return err
}
