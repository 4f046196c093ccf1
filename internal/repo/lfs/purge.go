package lfs

import (
	"context"
	"errors"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Purged is what a purge deleted or, in a dry run, would delete.
type Purged struct {
	Keys, Bytes int64
	// Inherited says that the bytes stay, because they are an ancestor's.
	Inherited bool
	// Missing says that there were no bytes to delete: they were lost, or never uploaded.
	Missing bool
}

// Purge removes an object from a repository, and from the forks that inherited it through that
// repository. It may be repeated, and fails with ErrNotFound only if the repository never had the
// object.
func (s *Store) Purge(ctx context.Context, repo *snapshot.Snapshot, oid manifest.Digest, dryRun bool) (Purged, error) {
	object, own, err := s.find(ctx, repo, oid)
	if err != nil && !errors.Is(err, ErrPurged) {
		return Purged{}, err
	}
	readable := err == nil
	result := Purged{Inherited: readable && object.Repo != repo.Repo}
	for _, stored := range own.objects {
		result.Keys++
		result.Bytes += stored.Size
	}
	if dryRun {
		return result, nil
	}
	if s.Meter != nil {
		defer s.Meter.NotifyLFS(repo)
	}
	if result.Inherited {
		object = Object{Repo: repo.Repo, OID: oid}
	}
	if readable {
		if err := s.markPurged(ctx, object); err != nil {
			return Purged{}, err
		}
	}
	return result, s.deletePurged(ctx, own.objects)
}

// PurgeMissing is for an object that Purge did not find. If the repository should have the
// object, PurgeMissing records it as purged and reports true.
func (s *Store) PurgeMissing(ctx context.Context, repo *snapshot.Snapshot, oid manifest.Digest, dryRun bool) (missing bool, err error) {
	known, err := s.OIDs(ctx, repo)
	if err != nil {
		return false, err
	}
	referenced, err := ReferencedOIDs(ctx, repo, known)
	missing = slices.Contains(known, oid) || slices.Contains(referenced, oid)
	if err != nil || !missing || dryRun {
		return missing, err
	}
	if err := s.markPurged(ctx, Object{Repo: repo.Repo, OID: oid}); err != nil {
		return true, err
	}
	return true, s.store.Flush(ctx)
}

func (s *Store) markPurged(ctx context.Context, o Object) error {
	if err := s.store.Create(ctx, o.PurgeKey(), store.Bytes(nil)); err != nil {
		return err
	}
	return s.store.Create(ctx, o.purgeWitnessKey(), store.Bytes(nil))
}

// WasPurged reports whether a repository has ever purged an object.
func (s *Store) WasPurged(ctx context.Context, repo manifest.RepoID, oid manifest.Digest) (bool, error) {
	own, err := s.stateOf(ctx, repo, oid)
	return len(own.purges) > 0, err
}

// purges lists a repository's purged objects.
func (s *Store) purges(ctx context.Context, repo manifest.RepoID) (purged []Object, err error) {
	own, err := s.listOIDs(ctx, Prefix(repo))
	for _, state := range own {
		purged = append(purged, state.purges...)
	}
	return purged, err
}

// AddPurgeWitnesses makes sure that each of a repository's purges has its witness.
func (s *Store) AddPurgeWitnesses(ctx context.Context, repo manifest.RepoID) error {
	purged, err := s.purges(ctx, repo)
	if err != nil {
		return err
	}
	return parallel.Each(ctx, store.Parallel, purged, func(ctx context.Context, o Object) error {
		return s.store.Create(ctx, o.purgeWitnessKey(), store.Bytes(nil))
	})
}

// deletePurged deletes objects that were marked as purged. It flushes the purge markers first, so
// that after a crash no purge can look like a loss.
func (s *Store) deletePurged(ctx context.Context, objects []Object) error {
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
