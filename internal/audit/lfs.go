package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/cache"
	"github.com/refkeeper/refkeeper/internal/lfs"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/publish"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// CheckLFS adds to a report: it verifies every LFS object that a repository has or
// inherited against its oid, a fork's holds, and that the locks can be read.
func CheckLFS(ctx context.Context, s store.Store, disk *cache.Disk, repo manifest.RepoID, report Report, progress io.Writer) (Report, error) {
	registry := publish.NewRegistry(s, blobs.New(s, disk), func(*snapshot.Snapshot) {})
	defer registry.Close()
	c := lfsChecker{&checker{registry: registry, progress: progress, report: report}, lfs.New(s, registry.Blobs)}
	latest, err := registry.Repo(repo).Latest(ctx)
	if err != nil {
		err = c.note(err)
		return c.report, err
	}
	_, err = c.lfs.Locks(ctx, repo)
	err = errors.Join(c.note(err), c.note(c.holds(ctx, latest)), c.note(c.objects(ctx, latest)))
	if now, err := registry.Repo(repo).Latest(ctx); err == nil && now.Tombstone.Emptied {
		return report, nil // Whatever was missing is gone by right.
	}
	slices.Sort(c.report.Problems)
	return c.report, err
}

type lfsChecker struct {
	*checker
	lfs *lfs.Store
}

func (c lfsChecker) holds(ctx context.Context, s *snapshot.Snapshot) error {
	keys, err := c.lfs.Holds(ctx, s.Manifest)
	if err != nil {
		return err
	}
	return blobs.Each(ctx, keys, func(ctx context.Context, key string) error {
		hold, err := c.registry.Store.Open(ctx, key, store.Range{})
		if err != nil {
			return c.note(err)
		}
		return hold.Close()
	})
}

func (c lfsChecker) objects(ctx context.Context, s *snapshot.Snapshot) error {
	oids, err := c.lfs.OIDs(ctx, s)
	if err != nil {
		return err
	}
	return blobs.Each(ctx, oids, func(ctx context.Context, oid manifest.Digest) error {
		o, err := c.lfs.Verify(ctx, s, oid)
		if errors.Is(err, lfs.ErrPurged) {
			return nil
		}
		c.count(o, len(oids))
		return c.note(err)
	})
}

func (c lfsChecker) count(o lfs.Object, total int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.LFSObjects, c.report.LFSBytes = c.report.LFSObjects+1, c.report.LFSBytes+o.Size
	if c.report.LFSObjects%100 == 1 {
		fmt.Fprintf(c.progress, "Verifying: %d of %d LFS objects\r", c.report.LFSObjects, total)
	}
}
