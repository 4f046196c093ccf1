package visible

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// stepsWithoutSlot is how many steps of walks a request may take before it must take a slot.
const stepsWithoutSlot = 2 * headStart

// openSnapshot is a snapshot together with its open objects.
type openSnapshot struct {
	*snapshot.Snapshot
	objects *snapshot.Objects
}

func (o *Objects) current() openSnapshot { return openSnapshot{o.snapshot, o.Unchecked} }

// walkKey names a walk through the packs of one manifest.
type walkKey struct {
	manifest manifest.Link
	// oldValuesSince is zero for the walk from the refs. Otherwise the walk starts from the
	// old values of the refs that moved in that change or a later one.
	oldValuesSince uint64
}

// reachedByRefs reports whether the refs of s reach an object.
func (o *Objects) reachedByRefs(ctx context.Context, s openSnapshot, id object.ID) (bool, error) {
	w, err := o.walkFromRefs(ctx, s)
	if err != nil {
		return false, err
	}
	return o.search(ctx, w, s, id)
}

func (o *Objects) walkFromRefs(ctx context.Context, s openSnapshot) (*walk, error) {
	return o.finder.walks.Load(ctx, walkKey{manifest: s.Link}, func() (*walk, error) {
		refs, err := s.Refs(ctx)
		if err != nil {
			return nil, err
		}
		starts := []object.ID{refs.Get(s.Head).ID}
		for ref := range refs.Scan("") {
			starts = append(starts, ref.ID)
		}
		return newWalk(s.objects.Count(), starts, nil), nil
	})
}

// reachedByOldRefValues reports whether an object is reachable from the old value of a ref that moved
// in the change numbered since, or in a later one. The object must not be reachable from the current
// refs.
func (o *Objects) reachedByOldRefValues(ctx context.Context, since uint64, id object.ID) (bool, error) {
	s := o.current()
	if since > s.Seq {
		return false, nil
	}
	w, err := o.finder.walks.Load(ctx, walkKey{s.Link, since}, func() (*walk, error) {
		fromRefs, err := o.walkFromRefs(ctx, s)
		if err != nil {
			return nil, err
		}
		var starts []object.ID
		err = eachOldRefValue(ctx, s.Snapshot, since, func(id object.ID) { starts = append(starts, id) })
		return newWalk(s.objects.Count(), starts, fromRefs.reached), err
	})
	if err != nil {
		return false, err
	}
	return o.search(ctx, w, s, id)
}

// eachOldRefValue visits the old value of every ref update in the change numbered since, and in all
// later ones. It skips a damaged change, which can only hide more objects. It also skips a repair,
// whose old values come from changes that are no longer in the chain.
func eachOldRefValue(ctx context.Context, s *snapshot.Snapshot, since uint64, visit func(object.ID)) error {
	for change, err := range s.History(ctx, since) {
		var transactions []manifest.Transaction
		if err == nil {
			transactions, err = change.Log(ctx)
		}
		if err != nil && !damage.Is(err) {
			return err
		}
		for _, t := range transactions {
			if t.Action == manifest.Repair {
				continue
			}
			for _, update := range t.Updates {
				visit(update.Old)
			}
		}
	}
	return nil
}

// search continues a walk until it reaches an object or cannot reach it any more. A long search
// takes a slot, so that it counts towards its caller's share of the node.
func (o *Objects) search(ctx context.Context, w *walk, s openSnapshot, id object.ID) (bool, error) {
	number, err := s.objects.Number(ctx, id)
	if err != nil || number == pack.NoNumber {
		return false, err
	}
	if w.reached.has(number) || w.startsAt(id) {
		return true, nil
	}
	wanted, err := s.objects.TypeOf(ctx, number)
	more := true
	unfinished := func() bool { return err == nil && more && !w.reached.has(number) }
	for unfinished() && o.steps < stepsWithoutSlot {
		o.steps++
		more, err = w.step(ctx, s.objects, wanted)
	}
	if unfinished() && w.mayReach(wanted) {
		err = o.finder.LongWalks.Do(ctx, func() error {
			for unfinished() {
				more, err = w.step(ctx, s.objects, wanted)
			}
			return err
		})
	}
	return err == nil && w.reached.has(number), err
}
