package upkeep

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

var errOutputStale = errors.New("the repack's output is out of date")

// tryToPublish catches up with the changes that were published during the repack, and then tries to publish. It
// catches up outside the publisher first, so that pushes wait only for the check of the very last changes.
// It fails with errOutputStale if it must be called again.
func (j *repackJob) tryToPublish(ctx context.Context) error {
	now, err := j.repo.Latest(ctx)
	if err != nil {
		return err
	}
	if err := j.storeOutputs(ctx, now.Epoch); err != nil {
		return err
	}
	_, revived, err := j.checkOutputs(ctx, now)
	if err != nil {
		return err
	}
	if len(revived) > 0 {
		return cmp.Or(j.packRevived(ctx, now, revived), errOutputStale)
	}
	_, err = j.repo.Publish(ctx, publish.Change{Apply: j.apply, Alone: true})
	return err
}

func (j *repackJob) apply(ctx context.Context, draft *publish.Draft) error {
	if !j.storedUnder(draft.Epoch) {
		return errOutputStale
	}
	packs, revived, err := j.checkOutputs(ctx, draft.Base)
	if err != nil {
		return err
	}
	if len(revived) > 0 {
		return errOutputStale
	}
	if _, err := draft.Refs(ctx); err != nil {
		return err
	}
	transaction := manifest.Transaction{Action: manifest.Repack, Actor: j.Actor}
	for _, output := range j.outputs {
		transaction.Packs = append(transaction.Packs, output.Data.Digest)
	}
	draft.Repack = manifest.Claim{}
	draft.Packs = nil
	for _, kept := range packs {
		draft.AddPack(kept)
	}
	draft.Prunes++
	draft.RewriteRefs()
	draft.Commit(transaction)
	return nil
}

// checkOutputs returns the packs that would replace the current ones, and the revived objects, which those packs
// lack. An object is revived if it was unreachable at the start, and a ref or a newer pack now needs it.
func (j *repackJob) checkOutputs(ctx context.Context, now *snapshot.Snapshot) (packs []manifest.Pack, revived []object.ID, err error) {
	newer, allListed := subtractPacks(now.Packs, j.start.Packs)
	if !allListed || now.Prunes != j.start.Prunes {
		return nil, nil, ErrOvertaken
	}
	if _, allStayed := subtractPacks(newer, j.newer); !allStayed {
		clear(j.checked) // After a merge, a checked pack may depend on objects that only the repack's inputs still hold.
	}
	j.newer = newer
	packs = slices.Concat(j.outputs, newer)
	objects := now.ObjectsIn(packs)
	defer objects.Close()
	for i, arrived := range newer {
		if j.checked[arrived] {
			continue
		}
		broken, err := objects.BrokenLinks(ctx, len(j.outputs)+i)
		if err != nil {
			return nil, nil, err
		}
		revived = append(revived, broken...)
		j.checked[arrived] = len(broken) == 0
	}
	refs, err := now.Refs(ctx)
	if err != nil {
		return nil, nil, err
	}
	brokenRefs, err := objects.BrokenRefs(ctx, refs)
	if err != nil {
		return nil, nil, err
	}
	for _, ref := range brokenRefs {
		revived = append(revived, ref.ID)
	}
	return packs, revived, nil
}

// packRevived builds one more pack, of the revived objects and all that they need.
func (j *repackJob) packRevived(ctx context.Context, now *snapshot.Snapshot, revived []object.ID) error {
	return j.buildPack(ctx, now, nil, func(view *stock.View) (*stock.Pack, error) {
		return j.git.PackExcluding(ctx, view, revived, j.refs.Scan(""))
	})
}
