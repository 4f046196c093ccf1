package lfs

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Inheritance reads the inheritance that m names. The result is empty if m names none.
func (s *Store) Inheritance(ctx context.Context, m *manifest.Manifest) (manifest.Inheritance, error) {
	if m.Inheritance == (manifest.Blob{}) {
		return manifest.Inheritance{}, nil
	}
	return s.inheritances.Load(ctx, m.Inheritance, func() (manifest.Inheritance, error) { return s.blobs.Inheritance(ctx, m.Inheritance) })
}

// StoreInheritance stores the list of objects that fork inherits, and its holds on the repositories
// that they are inherited from. The fork gets each object that the source can read, if the function
// keep returns true for it. If there are none, StoreInheritance returns the zero Blob.
//
// The caller must then flush the store, and check that source has not been emptied. Until then, the
// source's own holds protect the same objects.
func (s *Store) StoreInheritance(ctx context.Context, source *snapshot.Snapshot, fork manifest.RepoID, keep func(Pointer) (bool, error)) (manifest.Blob, error) {
	readable, err := s.readableObjects(ctx, source)
	if err != nil {
		return manifest.Blob{}, err
	}
	inheritance := manifest.Inheritance{Lineage: readable.Lineage}
	for _, o := range readable.Objects {
		ok, err := keep(Pointer{OID: o.OID, Size: o.Size})
		if err != nil {
			return manifest.Blob{}, err
		}
		if ok {
			inheritance.Objects = append(inheritance.Objects, o)
		}
	}
	if len(inheritance.Objects) == 0 {
		return manifest.Blob{}, nil
	}
	data, err := inheritance.Encode()
	if err != nil {
		return manifest.Blob{}, err
	}
	uploads := s.blobs.Batch(fork, 0, source.Version) // Every repository begins in epoch 0.
	blob := uploads.Bytes(manifest.KindInheritance, data)
	if err := uploads.Store(ctx); err != nil {
		return manifest.Blob{}, err
	}
	var holds []string
	for _, ancestor := range inheritance.Lineage {
		holds = append(holds, HoldKey(ancestor, blob), holdWitnessKey(ancestor, blob))
	}
	return blob, parallel.Each(ctx, store.Parallel, holds, func(ctx context.Context, key string) error {
		return s.store.Create(ctx, key, store.Bytes(nil))
	})
}

// readableObjects lists the objects that source has or inherited, in the form in which a fork of it
// would inherit them.
func (s *Store) readableObjects(ctx context.Context, source *snapshot.Snapshot) (manifest.Inheritance, error) {
	var inheritance manifest.Inheritance
	earlier, err := s.Inheritance(ctx, source.Manifest)
	if err != nil {
		return inheritance, err
	}
	own, err := s.listOIDs(ctx, Prefix(source.Repo))
	if err != nil {
		return inheritance, err
	}
	for _, state := range own {
		if o, ok := state.current(); ok {
			inheritance.Objects = append(inheritance.Objects, manifest.Inherited{OID: o.OID, Size: o.Size, Generation: o.Generation})
		}
	}
	var furthest uint32
	for _, o := range earlier.Objects {
		if _, shadowed := own[o.OID]; !shadowed {
			o.Owner++
			inheritance.Objects = append(inheritance.Objects, o)
			furthest = max(furthest, o.Owner)
		}
	}
	slices.SortFunc(inheritance.Objects, manifest.ByOID)
	inheritance.Lineage = append([]manifest.RepoID{source.Repo}, earlier.Lineage[:furthest]...)
	return inheritance, nil
}

func holdPrefix(repo manifest.RepoID) string { return repo.Prefix() + keys.HoldPrefix }

func holdWitnessPrefix(repo manifest.RepoID) string { return repo.Prefix() + keys.HoldWitnessPrefix }

// HoldKey is the key of a fork's hold on an ancestor. If the ancestor is deleted, the hold keeps
// its LFS objects for as long as the fork names the inheritance. Unlike a pin, it keeps no pack.
func HoldKey(ancestor manifest.RepoID, inheritance manifest.Blob) string {
	return fmt.Sprintf("%s%s-%s", holdPrefix(ancestor), inheritance.Repo, inheritance.Digest)
}

func holdWitnessKey(ancestor manifest.RepoID, inheritance manifest.Blob) string {
	return holdWitnessPrefix(ancestor) + path.Base(HoldKey(ancestor, inheritance))
}

// AddHoldWitnesses makes sure that each of a fork's holds has its witness.
func (s *Store) AddHoldWitnesses(ctx context.Context, fork *manifest.Manifest) error {
	inheritance, err := s.Inheritance(ctx, fork)
	if err != nil {
		return err
	}
	return parallel.Each(ctx, store.Parallel, inheritance.Lineage, func(ctx context.Context, ancestor manifest.RepoID) error {
		key := holdWitnessKey(ancestor, fork.Inheritance)
		witness, err := s.store.Open(ctx, key, store.Range{})
		if err == nil {
			return witness.Close()
		}
		if errors.Is(err, store.ErrNotFound) {
			return s.store.Create(ctx, key, store.Bytes(nil))
		}
		return err
	})
}
