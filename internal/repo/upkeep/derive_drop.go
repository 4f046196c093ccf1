package upkeep

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// DropDamagedDerived takes a pack's missing and corrupt derived values out of the current manifest, and schedules
// the job that adds them again. It does nothing if the repository no longer has the pack.
func (u *Upkeep) DropDamagedDerived(ctx context.Context, repo *publish.Repo, p manifest.Pack) error {
	key := jobKey{repo.ID, deriveJob}
	if err := u.running.Lock(ctx, key); err != nil {
		return err
	}
	defer u.running.Unlock(key)
	snap, err := repo.Latest(ctx)
	if err != nil {
		return err
	}
	position := manifest.IndexOfPack(snap.Packs, p)
	if position < 0 {
		return nil
	}
	damaged, err := u.clearDamagedDerived(ctx, repo.ID, snap.Packs[position])
	if err != nil {
		return err
	}
	snap, err = repo.Publish(ctx, publish.Change{Apply: func(_ context.Context, draft *publish.Draft) error {
		i := manifest.IndexOfPack(draft.Packs, p)
		if i < 0 {
			return nil
		}
		if rest := draft.Packs[i].Without(func(v manifest.Value) bool { return damaged[v] }); rest != draft.Packs[i] {
			draft.Packs[i] = rest
			draft.Commit(manifest.Transaction{Action: manifest.DropDerived})
		}
		return nil
	}})
	if err == nil {
		u.ScheduleDueJobs(repo, snap)
	}
	return err
}

// clearDamagedDerived returns those of a pack's derived values that are damaged. It deletes the corrupt ones that
// the repository owns: a value that is derived again may have the same key, and storing it would then keep the
// corrupt bytes.
func (u *Upkeep) clearDamagedDerived(ctx context.Context, owner manifest.RepoID, p manifest.Pack) (map[manifest.Value]bool, error) {
	damaged := map[manifest.Value]bool{}
	for _, value := range p.Derived() {
		err := u.registry.Blobs.Verify(ctx, value)
		if err != nil && !damage.Is(err) {
			return nil, err
		}
		damaged[value] = err != nil
		if err != nil && !errors.Is(err, store.ErrNotFound) && value.Repo == owner {
			if err := u.registry.Store.Delete(ctx, value.Key()); err != nil {
				return nil, err
			}
		}
	}
	return damaged, nil
}
