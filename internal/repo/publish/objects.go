package publish

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// Objects reads the objects of a draft: those of its base, and those that its changes have added so far.
type Objects struct {
	*snapshot.Objects
	draft *Draft
	// storedPacks is how many packs the draft listed when these objects were opened.
	storedPacks int
}

// Objects returns the draft's objects, which may be used until the change that asked for them returns.
func (d *Draft) Objects() *Objects {
	if d.objects != nil && d.objects.storedPacks != len(d.Packs) {
		d.closeObjects()
	}
	if d.objects == nil {
		d.objects = &Objects{Objects: d.Base.ObjectsIn(d.Packs), draft: d, storedPacks: len(d.Packs)}
	}
	return d.objects
}

func (d *Draft) closeObjects() {
	if d.objects != nil {
		d.objects.Close()
		d.objects = nil
	}
}

// Read returns an object of up to limit bytes, or false if it does not exist.
func (o *Objects) Read(ctx context.Context, id object.ID, limit int64) (object.Object, bool, error) {
	if found, ok, err := pack.Packs(o.draft.smallPacks).Read(id, limit); ok || err != nil {
		return found, ok, err
	}
	return o.Objects.Read(ctx, id, limit)
}
