package lfs

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Purged is what a purge did, or would.
type Purged struct {
	Keys, Bytes int64
	// Inherited says that the bytes stay, because they are an ancestor's.
	Inherited bool
}

// Purge takes an object from a repository and from the forks that have it from
// there. It may be repeated, and fails with ErrNotFound only if the repository never
// had the object.
func (s *Store) Purge(ctx context.Context, repo *snapshot.Snapshot, oid manifest.Digest, dryRun bool) (Purged, error) {
	o, own, err := s.find(ctx, repo, oid)
	if err != nil && !errors.Is(err, ErrPurged) {
		return Purged{}, err
	}
	readable := err == nil
	p := Purged{Inherited: readable && o.Repo != repo.Repo}
	for _, stored := range own.objects {
		p.Keys, p.Bytes = p.Keys+1, p.Bytes+stored.Size
	}
	if dryRun {
		return p, nil
	}
	if p.Inherited {
		o = Object{Repo: repo.Repo, OID: oid}
	}
	if readable {
		if err := s.store.Create(ctx, o.purgeKey(), store.Bytes(nil)); err != nil {
			return Purged{}, err
		}
	}
	return p, s.remove(ctx, own.objects)
}

// remove flushes the purge first, so that no crash makes it look like a loss.
func (s *Store) remove(ctx context.Context, objects []Object) error {
	if err := s.store.Flush(ctx); err != nil {
		return err
	}
	for _, o := range objects {
		if err := s.store.Delete(ctx, o.Key()); err != nil {
			return err
		}
	}
	return s.store.Flush(ctx)
}
