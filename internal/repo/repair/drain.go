package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// RecoverInterruptedDrain repairs what an interrupted drain has left in a bucket whose ledger tier was abandoned.
// A drain copies writes from the tier's log to the bucket.
//
// The drain may have stored a new repository's manifests without its pointer, or its pointer without its name, and
// either looks like damage. Such a creation is finished at its last whole change, or becomes a deleted repository
// if it has none. An older repository may have manifests far ahead of its pointer, and continues from the last
// whole one. The drain stores witnesses last, so a missing key that has a witness is real damage, and is left alone.
//
// It returns what it did, even with an error, and may be run again after an interruption.
func RecoverInterruptedDrain(ctx context.Context, bucket store.Store) (done []string, err error) {
	registry := publish.NewRegistry(bucket, nil)
	defer registry.Close()
	s := &Service{Registry: registry}
	// Missing names are restored first, because publishing a pointer gives the name a witness, and
	// its absence would then count as damage. They are checked again last, because only once two
	// repositories both have pointers is it known which holds the name.
	plans := []func(context.Context, Subject) ([]damage.Finding, error){s.planMissingName, s.planMissingPointer, s.planOutdatedPointer, s.planMissingName}
	for _, plan := range plans {
		subjects, err := s.listRepositories(ctx, "")
		if err != nil {
			return done, err
		}
		for _, subject := range subjects {
			findings, err := plan(ctx, subject)
			if err != nil {
				return done, err
			}
			fixed, err := applyFixes(ctx, findings)
			for _, f := range fixed {
				done = append(done, subject.Name+": "+f.Fix.Description)
			}
			if err != nil {
				return done, err
			}
		}
	}
	return done, nil
}

// planMissingPointer returns nothing unless the subject's pointer was never drained.
func (s *Service) planMissingPointer(ctx context.Context, subject Subject) ([]damage.Finding, error) {
	key := subject.ID.PointerKey()
	_, err := s.Registry.Store.Load(ctx, key, store.Absent)
	if !errors.Is(err, store.ErrNotFound) {
		return nil, ignoreDamage(err)
	}
	witnessed, err := record.Witnessed(ctx, s.Registry.Store, key)
	if witnessed || err != nil {
		return nil, err
	}
	manifests, err := s.readChain(ctx, subject.ID)
	if err != nil || manifests.pointerVersion != store.Absent {
		return nil, err
	}
	newest, err := manifests.newestReadable(ctx)
	// A sweep waits until its pointer is drained. So if the repository was ever swept, its pointer
	// was in the bucket and has been lost.
	if err != nil || newest == nil || newest.Swept != 0 {
		return nil, ignoreDamage(err)
	}
	base, err := manifests.lastDrainedWhole(ctx, 0)
	if err != nil {
		return nil, ignoreDamage(err)
	}
	if base == nil {
		return []damage.Finding{{Key: key, Fix: &damage.Fix{
			Description: "Delete the repository, since not even its first change was drained whole",
			Apply:       func(ctx context.Context) error { return s.publishEmptyTombstone(ctx, manifests, subject.Name) },
		}}}, nil
	}
	return s.planContinuation(ctx, manifests, base, fmt.Sprintf("Finish its creation at change %d, the last that was drained whole", base.Seq))
}

// planOutdatedPointer returns nothing unless the subject's manifests were drained and its pointer was not.
func (s *Service) planOutdatedPointer(ctx context.Context, subject Subject) ([]damage.Finding, error) {
	_, err := s.Registry.Repo(subject.ID).CheckPointer(ctx)
	if !errors.Is(err, publish.ErrDiverged) {
		return nil, ignoreDamage(err)
	}
	manifests, err := s.readChain(ctx, subject.ID)
	if err != nil {
		return nil, err
	}
	base, err := manifests.lastDrainedSincePointer(ctx)
	if err != nil {
		return nil, ignoreDamage(err)
	}
	return s.planContinuation(ctx, manifests, base, fmt.Sprintf("Go on from change %d, the last that was drained whole", base.Seq))
}

// planContinuation returns the finding whose fix makes base the repository's current state.
func (s *Service) planContinuation(ctx context.Context, manifests *chain, base *snapshot.Snapshot, description string) ([]damage.Finding, error) {
	plan, err := manifests.planRollback(ctx, base)
	if err != nil {
		return nil, err
	}
	return []damage.Finding{{Key: manifests.id.PointerKey(), Fix: &damage.Fix{
		Description: description,
		Apply:       func(ctx context.Context) error { return s.applyRollback(ctx, plan, manifest.Actor{}) },
	}}}, nil
}

// lastDrainedSincePointer returns the last whole change that descends from the pointer's, or else the pointer's own.
func (c *chain) lastDrainedSincePointer(ctx context.Context) (*snapshot.Snapshot, error) {
	target := c.pointerTarget
	last, err := c.lastDrainedWhole(ctx, target.Seq)
	if err != nil {
		return nil, err
	}
	if last != nil {
		if ancestor, err := last.LinkTo(ctx, target.Seq); ancestor == target || err != nil {
			return last, err
		}
	}
	c.published = []manifest.Link{target}
	c.heads = c.published
	c.leftOut = nil
	return snapshot.Load(ctx, c.blobs, c.id, target)
}

// lastDrainedWhole returns the newest change that lacks nothing, and whose predecessors above
// the number floor lack nothing either, or nil. The drain stores a batch's values in any order.
// A change may lack derived values, which the rollback leaves out.
func (c *chain) lastDrainedWhole(ctx context.Context, floor uint64) (last *snapshot.Snapshot, err error) {
	err = c.walkBack(ctx, func(seq uint64, candidates []loadedManifest) (bool, error) {
		if seq <= floor {
			return true, nil
		}
		if len(candidates) != 1 || candidates[0].Snapshot == nil {
			last = nil
			return false, nil
		}
		faults, err := c.findFaults(ctx, candidates[0].Manifest,
			manifest.KindPack, manifest.KindIndex, manifest.KindTable, manifest.KindJournal, manifest.KindInheritance)
		switch {
		case len(faults) > 0:
			last = nil
		case last == nil:
			last = candidates[0].Snapshot
		}
		return false, err
	})
	return last, err
}

// publishEmptyTombstone abandons a creation, as upkeep does with one that failed. A tombstone that kept the
// content would name missing values, and so fail every check and copy.
func (s *Service) publishEmptyTombstone(ctx context.Context, manifests *chain, name string) error {
	empty := snapshot.Empty(manifests.blobs, manifests.id, object.SHA1)
	m := newChild(empty.Manifest, manifest.Link{}, manifest.Transaction{Action: manifest.Delete})
	m.Name = name
	m.Tombstone = manifest.Tombstone{Time: m.Time, Emptied: true}
	manifests.invalidateAssumptions(&m)
	return s.overwritePointer(ctx, manifests, &m)
}

// planMissingName returns nothing if the name's record is damaged, or is missing and has a witness.
func (s *Service) planMissingName(ctx context.Context, subject Subject) ([]damage.Finding, error) {
	if len(subject.nameFindings) == 0 {
		return nil, nil
	}
	if _, err := names.Load(ctx, s.Registry.Store, subject.Name); err != nil {
		return nil, ignoreDamage(err)
	}
	return subject.nameFindings, nil
}

// ignoreDamage returns nil for a key that is damaged or has a newer format, which "repo check" reports.
func ignoreDamage(err error) error {
	if damage.Is(err) || errors.Is(err, codec.ErrNewer) {
		return nil
	}
	return err
}
