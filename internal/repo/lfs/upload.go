package lfs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// spoolMemory is the size of the largest upload that is buffered in memory, and not on disk.
const spoolMemory = 256 << 10

// Upload is an object that has arrived in full, and matches its oid.
type Upload struct {
	oid   manifest.Digest
	spool *cache.Spool
}

// Receive reads body to its end, or to one byte past size, and verifies it. Unless it fails, the
// caller must close the upload.
func (s *Store) Receive(oid manifest.Digest, size int64, body io.Reader) (Upload, error) {
	spool := s.blobs.Disk().Spool(spoolMemory)
	hash := sha256.New()
	n, err := io.Copy(io.MultiWriter(spool, hash), io.LimitReader(body, size+1))
	got := manifest.Digest(hash.Sum(nil))
	switch {
	case err != nil:
	case n > size:
		err = fmt.Errorf("%w: the upload of %s has more than the %d bytes announced", ErrInvalid, oid, size)
	case n < size:
		err = fmt.Errorf("%w: the upload of %s has %d bytes, not the %d announced", ErrInvalid, oid, n, size)
	case got != oid:
		err = fmt.Errorf(`%w: the upload of %s has the SHA-256 %s: run "git lfs fsck"`, ErrInvalid, oid, got)
	default:
		return Upload{oid, spool}, nil
	}
	spool.Close()
	return Upload{}, err
}

// Close frees the upload's disk space.
func (u Upload) Close() { u.spool.Close() }

// Put stores an upload, unless the repository can already read the object. It returns once the
// object is durable.
func (s *Store) Put(ctx context.Context, repo *snapshot.Snapshot, upload Upload) error {
	content, err := upload.spool.Content()
	if err != nil {
		return err
	}
	_, own, err := s.find(ctx, repo, upload.oid)
	if errors.Is(err, ErrNotFound) {
		err = s.create(ctx, repo, Object{Repo: repo.Repo, OID: upload.oid, Generation: own.nextGeneration}, content)
	}
	if err != nil {
		return err
	}
	return s.store.Flush(ctx)
}
