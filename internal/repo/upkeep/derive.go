package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

const (
	deriveJob = "derive"
	// deriveRetryAfter is how long a node leaves a pack alone after it failed to derive its values. Otherwise each
	// push would have it read the whole pack again.
	deriveRetryAfter = time.Hour
	// maxFailedPacks is how many such packs a node remembers.
	maxFailedPacks = 4096
)

// listedPack identifies a pack in one repository. A fork derives values of its own for the packs that it shares.
type listedPack struct {
	repo manifest.RepoID
	data manifest.Blob
}

// packsToDerive returns the packs whose missing derived values are to be added now. There are none during a full
// repack, which replaces the packs.
func (u *Upkeep) packsToDerive(snap *snapshot.Snapshot) (due []manifest.Pack) {
	if u.registry.Version() < manifest.Version2 || !snap.Live() || hasActiveClaim(snap.Manifest) {
		return nil
	}
	for _, p := range snap.Packs {
		if !blobs.LacksDerived(p) {
			continue
		}
		if failedAt, failed := u.failedPacks.Get(listedPack{snap.Repo, p.Data}); !failed || time.Since(failedAt) >= deriveRetryAfter {
			due = append(due, p)
		}
	}
	return due
}

// derive adds the derived values that a repository's packs lack, because they were stored in format 1 or because a
// repair dropped them. It tries each pack once, and one that fails does not stop the others.
func (u *Upkeep) derive(ctx context.Context, repo *publish.Repo) error {
	key := jobKey{repo.ID, deriveJob}
	if err := u.running.Lock(ctx, key); err != nil {
		return err
	}
	defer u.running.Unlock(key)
	var tried []manifest.Pack
	var failures []error
	for {
		snap, err := repo.Latest(ctx)
		if err != nil {
			return err
		}
		due := slices.DeleteFunc(u.packsToDerive(snap), func(p manifest.Pack) bool { return manifest.IndexOfPack(tried, p) >= 0 })
		if len(due) == 0 {
			return errors.Join(failures...)
		}
		tried = append(tried, due[0])
		began := time.Now()
		err = overtakenBySweep(ctx, repo, snap, u.derivePack(ctx, repo, snap, due[0]))
		u.observe(taskDerive, began, 0, err)
		if err != nil && !errors.Is(err, ErrOvertaken) {
			u.failedPacks.Put(listedPack{repo.ID, due[0].Data}, time.Now())
			failures = append(failures, fmt.Errorf("%s: %w", manifest.Value{Kind: manifest.KindPack, Blob: due[0].Data}.Key(), err))
		}
	}
}

// derivePack reads one whole pack, and publishes the values that it lacks.
func (u *Upkeep) derivePack(ctx context.Context, repo *publish.Repo, snap *snapshot.Snapshot, listed manifest.Pack) error {
	objects := snap.ObjectsIn([]manifest.Pack{listed})
	defer objects.Close()
	whole, err := objects.WholePack(ctx, 0)
	if err != nil {
		return err
	}
	var graph []byte
	if listed.Repacked {
		refs, err := snap.Refs(ctx)
		if err != nil {
			return err
		}
		graph, err = buildGraph(ctx, u.registry.Version(), snap.Format, whole, refs.Get(snap.Head).ID)
		if err != nil {
			return err
		}
	}
	for range maxTries {
		if err := u.publishDerived(ctx, repo, listed, whole, graph); !errors.Is(err, errOutputStale) {
			return err
		}
	}
	return ErrOvertaken
}

// publishDerived stores a pack's new values under the current epoch, and lists them. It fails with errOutputStale if
// a sweep began in between, since that may delete them.
func (u *Upkeep) publishDerived(ctx context.Context, repo *publish.Repo, listed manifest.Pack, whole pack.Pack, graph []byte) error {
	now, err := repo.Latest(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(now.Packs, listed) {
		return ErrOvertaken
	}
	values := u.registry.Blobs.Batch(repo.ID, now.Epoch, u.registry.Version())
	completed, err := values.AddDerived(listed, whole, graph)
	if err != nil {
		return err
	}
	if blobs.LacksDerived(completed) {
		return errors.New("not all of its values can be derived")
	}
	if err := values.Store(ctx); err != nil {
		return err
	}
	_, err = repo.Publish(ctx, publish.Change{Apply: func(_ context.Context, draft *publish.Draft) error {
		i := slices.Index(draft.Packs, listed)
		switch {
		case i < 0 || draft.Deleted():
			return ErrOvertaken
		case draft.Epoch != now.Epoch:
			return errOutputStale
		}
		draft.Packs[i] = completed
		draft.Commit(manifest.Transaction{Action: manifest.Derive})
		return nil
	}})
	return err
}
