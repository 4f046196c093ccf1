package visible

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// belongsToFork reports whether an object was pushed to a fork, or was ever reachable from one of
// the fork's refs.
//
// A fork starts with all packs of its source, and merges mix those with its own, so the pack that
// holds an object does not always show where the object came from. If the retained history does not
// show that either, the object is hidden: no ref reaches it, and a full repack would drop it.
func (o *Objects) belongsToFork(ctx context.Context, id object.ID) (bool, error) {
	for place, p := range o.snapshot.Packs {
		if p.Data.Repo != o.snapshot.Repo || p.Joined { // Otherwise a push or a repack of the fork made it.
			continue
		}
		if held, err := o.Unchecked.InPack(ctx, place, id); held || err != nil {
			return held, err
		}
	}
	// A sweep may delete the oldest snapshot meanwhile. The later checks work without it.
	belongs, err := o.belongsByOldestSnapshot(ctx, id)
	if belongs || err != nil && !damage.Is(err) {
		return belongs, err
	}
	if reached, err := o.reachedByRefs(ctx, o.current(), id); reached || err != nil {
		return reached, err
	}
	return o.reachedByOldRefValues(ctx, o.snapshot.Horizon, id)
}

// belongsByOldestSnapshot decides most cases from the oldest retained snapshot. Pushes do not change
// that snapshot, so all their checks can share one walk from its refs. False means undecided.
func (o *Objects) belongsByOldestSnapshot(ctx context.Context, id object.ID) (bool, error) {
	if o.oldest == nil {
		s, err := o.snapshot.At(ctx, o.snapshot.Horizon)
		if err != nil {
			return false, err
		}
		o.oldest = &openSnapshot{s, s.Objects()}
	}
	_, held, err := o.oldest.objects.Type(ctx, id)
	if err != nil {
		return false, err
	}
	if held {
		return o.reachedByRefs(ctx, *o.oldest, id)
	}
	// If no objects had been dropped by then, that snapshot held every object from the source, so
	// this object came to the fork later.
	return o.oldest.Prunes == 0, nil
}
