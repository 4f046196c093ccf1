package lfs

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// Copy gives a repository its own copy of the object that a pointer file names in source, and returns
// once that is durable. It does nothing if the repository can read the object already, or if source has
// no object with that oid and size. Unlike an upload, it never brings back an object that either of them
// has purged.
func (s *Store) Copy(ctx context.Context, source, into *snapshot.Snapshot, pointer Pointer) error {
	if _, err := s.Find(ctx, into, pointer.OID); !errors.Is(err, ErrNotFound) || errors.Is(err, ErrPurged) {
		return unlessNotFound(err)
	}
	object, err := s.Find(ctx, source, pointer.OID)
	if err != nil || object.Size != pointer.Size {
		return unlessNotFound(err)
	}
	reader := s.Open(ctx, object)
	defer reader.Close()
	upload, readErr := s.Receive(object.OID, object.Size, reader)
	if readErr == nil {
		defer upload.Close()
	}
	// The source may have purged the object during the download.
	if _, err := s.Find(ctx, source, pointer.OID); errors.Is(err, ErrPurged) {
		return nil
	} else if err := errors.Join(readErr, err); err != nil {
		return err
	}
	content, err := upload.spool.Content()
	if err != nil {
		return err
	}
	// This is always the first generation, so that any purge in the repository meanwhile covers it.
	if err := s.create(ctx, into, Object{Repo: into.Repo, OID: object.OID}, content); err != nil {
		return err
	}
	return s.store.Flush(ctx)
}

func unlessNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
