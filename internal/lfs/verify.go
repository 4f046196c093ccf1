package lfs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// OIDs lists the objects that a repository has or inherited, purged or not.
func (s *Store) OIDs(ctx context.Context, repo *snapshot.Snapshot) ([]manifest.Digest, error) {
	in, err := s.Inheritance(ctx, repo.Manifest)
	if err != nil {
		return nil, err
	}
	all, err := s.shelves(ctx, Prefix(repo.Repo))
	if err != nil {
		return nil, err
	}
	for _, o := range in.Objects {
		all[o.OID] = shelf{}
	}
	return slices.Collect(maps.Keys(all)), nil
}

// Verify reads all of one of a repository's OIDs. It fails with ErrPurged, or else
// says what is wrong with an error of the store.
func (s *Store) Verify(ctx context.Context, repo *snapshot.Snapshot, oid manifest.Digest) (Object, error) {
	o, err := s.Find(ctx, repo, oid)
	if err == nil {
		err = s.readWhole(ctx, o)
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, ErrNotFound) && !errors.Is(err, ErrPurged) {
		return o, s.explainAbsence(ctx, repo, oid, o)
	}
	return o, err
}

// explainAbsence looks again, since a purge may have come between, and an upload too.
func (s *Store) explainAbsence(ctx context.Context, repo *snapshot.Snapshot, oid manifest.Digest, sought Object) error {
	switch now, err := s.Find(ctx, repo, oid); {
	case errors.Is(err, ErrPurged), err == nil && now != sought:
		return about(oid, ErrPurged)
	case err != nil && !errors.Is(err, ErrNotFound):
		return err
	}
	return fmt.Errorf("%w: the LFS object %s is missing, and was not purged", store.ErrCorrupt, oid)
}

func (s *Store) readWhole(ctx context.Context, o Object) error {
	if o.Size == 0 && o.OID != sha256.Sum256(nil) {
		return o.damaged()
	}
	r := s.Open(ctx, o)
	defer r.Close()
	_, err := io.Copy(io.Discard, r)
	return err
}

// Holds returns the keys that must exist for as long as a fork names its inheritance.
func (s *Store) Holds(ctx context.Context, fork *manifest.Manifest) (keys []string, err error) {
	in, err := s.Inheritance(ctx, fork)
	for _, ancestor := range in.Lineage {
		keys = append(keys, HoldKey(ancestor, fork.Inheritance))
	}
	return keys, err
}
