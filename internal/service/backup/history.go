package backup

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// copyBatchSize is how many values are collected before they are copied.
const copyBatchSize = 1024

// copyOrigin copies the values that a fork's pin protects, and then the pin.
func (a *attempt) copyOrigin(ctx context.Context) error {
	origin := a.head.Origin
	if !a.head.NeedsPin() || a.dstHead != nil {
		return nil
	}
	originRepo := a.repos[origin.Repo]
	isNew := !a.repo.pointer.inDestination()
	if isNew && (originRepo == nil || !originRepo.ready) {
		a.repo.forkedFrom = origin.Repo
		return errOriginFirst
	}
	pinned, err := a.blobs.Manifest(ctx, origin.Repo, origin.Manifest)
	switch {
	case err != nil:
		return err
	case isNew && !originRepo.present && usesOtherRepos(pinned, origin.Repo):
		return fmt.Errorf("%w: the fork depends on %s, which could not be copied", store.ErrCorrupt, originRepo.name)
	case isNew && originRepo.present && !a.CheckAll:
		a.verified = pinned
	}
	if err := a.copyValues(ctx, pinned.Values(), readBack); err != nil {
		return err
	}
	return a.copyPin(ctx)
}

// copyPin stores both the pin and its witness, if the source has either.
func (a *attempt) copyPin(ctx context.Context) error {
	srcHead, err := snapshot.New(blobs.New(a.src, a.Scratch), a.repo.id, a.link, a.head.Manifest)
	if err != nil {
		return err
	}
	pin, stored, err := srcHead.FindPin(ctx)
	if err == nil && !stored[pin.Key()] && !stored[pin.WitnessKey()] {
		err = fmt.Errorf("the fork's pin under %s: %w", pin.Repo.PinPrefix(), store.ErrNotFound)
	}
	if err != nil {
		return inSource(err)
	}
	for _, key := range []string{pin.Key(), pin.WitnessKey()} {
		if a.values.has(store.Entry{Key: key}) {
			continue
		}
		if err := a.values.put(ctx, key, store.Bytes(nil), false); err != nil {
			return inDestination(err)
		}
		a.values.remember(key, storedValue{verified: true})
	}
	return nil
}

// copyHistory copies the retained manifests that are newer than the destination's, and the values that they name.
func (a *attempt) copyHistory(ctx context.Context) error {
	verify := readBack
	if a.verified == nil {
		verify = verifyLater // A full check follows.
	}
	oldest := a.head.Horizon
	seen := map[manifest.Value]bool{}
	if a.dstHead != nil {
		oldest = max(oldest, a.dstHead.Seq+1)
		for _, value := range a.dstHead.Values() {
			seen[value] = a.values.has(entryOf(value))
		}
	}
	var wanted []manifest.Value
	for s, err := range a.head.History(ctx, oldest) {
		if err != nil {
			return err
		}
		for _, value := range s.Values() {
			if !seen[value] {
				seen[value] = true
				wanted = append(wanted, value)
			}
		}
		if len(wanted) >= copyBatchSize {
			if err := a.copyValues(ctx, wanted, verify); err != nil {
				return err
			}
			wanted = nil
		}
	}
	return a.copyValues(ctx, wanted, verify)
}

// copyValues copies all the values that it can, and only then fails if any was damaged. A large pack that is being
// copied is likely to be needed by the next attempt too.
func (a *attempt) copyValues(ctx context.Context, values []manifest.Value, verify verification) error {
	faults, err := parallel.Map(ctx, maxRequests, values, func(ctx context.Context, value manifest.Value) (fault, err error) {
		err = a.values.ensureCopied(ctx, entryOf(value), verify)
		switch {
		case !isDamage(err):
			return nil, err
		case value.IsDerived() && !slices.Contains(a.head.Values(), value):
			return nil, nil // Only the current state needs its derived values.
		}
		return err, nil
	})
	return cmp.Or(err, cmp.Or(faults...))
}

func entryOf(v manifest.Value) store.Entry { return store.Entry{Key: v.Key(), Size: v.Size} }
