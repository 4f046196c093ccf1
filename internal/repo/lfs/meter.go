package lfs

import (
	"context"
	"io"

	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// Meter limits and counts what repositories store. Package usage implements it.
type Meter interface {
	// ClaimLFS fails if a repository has no room for an object. Otherwise release must be called after the write.
	ClaimLFS(ctx context.Context, repo *snapshot.Snapshot, size int64) (release func(), err error)
	// NotifyLFS is told that a repository's objects may have changed.
	NotifyLFS(repo *snapshot.Snapshot)
}

// create stores a new object, if the repository has room for it.
func (s *Store) create(ctx context.Context, repo *snapshot.Snapshot, object Object, content *io.SectionReader) error {
	if s.Meter != nil {
		release, err := s.Meter.ClaimLFS(ctx, repo, content.Size())
		if err != nil {
			return err
		}
		defer release()
	}
	return s.store.Create(ctx, object.Key(), content)
}
