package integrity

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// checkLFS verifies the digest of every LFS object that a repository stores, inherits or points at. It also checks
// the repository's LFS holds, purges and locks.
func (c *checker) checkLFS(ctx context.Context, snap *snapshot.Snapshot) error {
	if snap.Tombstone.Emptied {
		return nil
	}
	lfsStore := lfs.New(c.registry.Store, c.registry.Blobs)
	if err := c.checkLocks(ctx, lfsStore, snap.Repo); err != nil {
		return err
	}
	if c.faulty[manifest.Value{Kind: manifest.KindInheritance, Blob: snap.Inheritance}.Key()] {
		return nil // Only the inheritance says which objects the fork should have.
	}
	markers, err := lfsStore.Markers(ctx, snap)
	if err == nil {
		err = parallel.Each(ctx, store.Parallel, markers, func(ctx context.Context, m lfs.Marker) error {
			return c.checkMarker(ctx, m.What, m.Key, m.Witness)
		})
	}
	if err == nil {
		err = c.checkLFSObjects(ctx, lfsStore, snap)
	}
	return c.recordIfDamage(Fault{Part: Content}, err)
}

func (c *checker) checkLocks(ctx context.Context, lfsStore *lfs.Store, repo manifest.RepoID) error {
	keys, err := lfsStore.LockKeys(ctx, repo)
	if err != nil {
		return err
	}
	return parallel.Each(ctx, store.Parallel, keys, func(ctx context.Context, key string) error {
		_, err := record.LoadWitnessed[[]lfs.Lock](ctx, c.registry.Store, key)
		return c.recordIfDamage(Fault{Part: LFSLocks, Key: key}, err)
	})
}

func (c *checker) checkLFSObjects(ctx context.Context, lfsStore *lfs.Store, snap *snapshot.Snapshot) error {
	oids, err := lfsStore.OIDs(ctx, snap)
	if err != nil {
		return err
	}
	// A deleted repository accepts no upload, so it is no use reporting the LFS objects that it
	// lacks.
	if !snap.Deleted() && c.isReadable(snap) {
		fmt.Fprint(c.progress, "Looking for LFS pointers\r")
		lacking, err := lfs.ReferencedOIDs(ctx, snap, oids)
		if err != nil {
			return err
		}
		oids = slices.Concat(oids, lacking)
	}
	return parallel.Each(ctx, store.Parallel, oids, func(ctx context.Context, oid manifest.Digest) error {
		object, err := lfsStore.Verify(ctx, snap, oid)
		switch {
		case errors.Is(err, lfs.ErrPurged):
			return nil
		case errors.Is(err, lfs.ErrMissing):
			if object.Repo == snap.Repo {
				if purged, err := c.purgedBeforeFork(ctx, lfsStore, snap, oid); purged || err != nil {
					return err
				}
			}
			return c.recordIfDamage(Fault{Part: LFSMissing, Key: object.Key()}, err)
		}
		c.countLFSObject(object, len(oids))
		return c.recordIfDamage(Fault{Part: LFSObject, Key: object.Key()}, err)
	})
}

// purgedBeforeFork reports whether a repository that snap descends from has purged an object.
// A fork inherits the commits that point at such an object, and no record of its purge.
func (c *checker) purgedBeforeFork(ctx context.Context, lfsStore *lfs.Store, snap *snapshot.Snapshot, oid manifest.Digest) (bool, error) {
	for snap.Origin.Repo != (manifest.RepoID{}) {
		purged, err := lfsStore.WasPurged(ctx, snap.Origin.Repo, oid)
		if purged || err != nil {
			return purged, err
		}
		snap, err = c.registry.Repo(snap.Origin.Repo).Latest(ctx)
		if damage.Is(err) {
			break // That repository's own check reports it.
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

func (c *checker) countLFSObject(o lfs.Object, total int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.LFSObjects++
	c.report.LFSBytes += o.Size
	if c.report.LFSObjects%100 == 1 {
		fmt.Fprintf(c.progress, "Verifying: %d of %d LFS objects\r", c.report.LFSObjects, total)
	}
}
