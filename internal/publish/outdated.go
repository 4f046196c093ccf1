package publish

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/copystate"
	"github.com/refkeeper/refkeeper/internal/damage"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/record"
	"github.com/refkeeper/refkeeper/internal/snapshot"
)

// CheckPointer is Latest for a caller that can afford to list the manifests, and so
// notices an outdated pointer even on a node that has seen nothing later. A publisher
// stores a manifest only after its parent is published, so none is two ahead of the pointer.
func (r *Repo) CheckPointer(ctx context.Context) (*snapshot.Snapshot, error) {
	var highest manifest.Link
	for entry, err := range r.registry.Store.List(ctx, r.ID.ManifestPrefix()) {
		if err != nil {
			return nil, err
		}
		if link, ok := manifest.ParseLink(entry.Key); ok && link.Seq > highest.Seq {
			highest = link
		}
	}
	now, err := r.Latest(ctx)
	if err != nil || highest.Seq < now.Seq+2 {
		return now, err
	}
	explained, err := r.storedAhead(ctx, highest)
	if explained || err != nil {
		return now, err
	}
	cause := fmt.Errorf("%w: it names change %d, and the stored manifests go up to change %d", ErrDiverged, now.Seq, highest.Seq)
	return nil, blobs.Damaged(r.ID.PointerKey(), cause)
}

// storedAhead reports whether a manifest may be from a repair or a copy that is unfinished.
// Both store many manifests before they move the pointer.
func (r *Repo) storedAhead(ctx context.Context, link manifest.Link) (bool, error) {
	m, err := r.registry.Blobs.Manifest(ctx, r.ID, link)
	if err == nil && m.Has(manifest.Repair) {
		return true, nil
	}
	if err != nil && !damage.Is(err) {
		return false, err
	}
	copied, err := record.Load[copystate.State](ctx, r.registry.Store, copystate.Key)
	if damage.Is(err) {
		return false, nil
	}
	return copied.Interrupted(), err
}
