package publish

import (
	"context"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// tidyTimeout limits how long a published change waits for the catalogue.
const tidyTimeout = 5 * time.Second

// startCataloguing stores, in the background, the entries for the sets that a sealed draft joins. It returns the
// channel that gets the result. An ordinary push joins none.
func (r *Repo) startCataloguing(ctx context.Context, d *Draft) <-chan error {
	result := make(chan error, 1)
	joined, _ := catalogue.Changes(r.ID, d.Base.Manifest, &d.Manifest)
	if len(joined) > 0 && d.Version >= manifest.Version2 {
		r.registry.running.Go(func() { result <- catalogue.Add(ctx, r.registry.Store, joined, d.Seq) })
	} else {
		result <- nil
	}
	return result
}

// startTidyingCatalogue runs tidyCatalogue in the background, if the published change needs it. The change stands
// whatever happens, so the error is dropped and the patrol makes up for it.
func (r *Repo) startTidyingCatalogue(ctx context.Context, next *snapshot.Snapshot, joined, left []catalogue.Member) (wait func()) {
	var tidying sync.WaitGroup
	if len(joined)+len(left) > 0 {
		tidying.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
			defer cancel()
			_ = r.tidyCatalogue(ctx, next, joined, left)
		})
	}
	return tidying.Wait
}

// tidyCatalogue removes the entries of the sets that a published change has left.
//
// A change of format 1 has stored no entries. If the store is upgraded after the read below, the rebuild finds the
// change. If it was upgraded before this node noticed, the rebuild may be over, so the entries are stored now.
func (r *Repo) tidyCatalogue(ctx context.Context, next *snapshot.Snapshot, joined, left []catalogue.Member) error {
	s := r.registry.Store
	if next.Version < manifest.Version2 {
		format, err := record.Load[manifest.Version](ctx, s, keys.Format)
		if err != nil || format < manifest.Version2 {
			return err
		}
		if err := catalogue.Add(ctx, s, joined, next.Seq); err != nil {
			return err
		}
	}
	stored, err := catalogue.EntriesOf(ctx, s, left)
	if err != nil {
		return err
	}
	_, stale := catalogue.Compare(r.ID, next.Manifest, stored)
	return catalogue.Remove(ctx, s, stale)
}
