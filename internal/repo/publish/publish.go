package publish

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// maxSwaps is how often one swap is tried while the pointer does not move.
const maxSwaps = 14

// publish applies one batch of changes, and publishes the result if anything changed. Each change's
// error, its verdict, holds for the snapshot that publish returns.
func (r *Repo) publish(ctx context.Context, batch *batch) (*snapshot.Snapshot, error) {
	r.queue.fill(batch)
	if batch.changes[0].FreesSpace {
		ctx = store.Urgently(ctx)
	}
	base, err := r.cached(ctx)
	// A cached base is good enough if a swap follows, because the swap validates it. To answer
	// without a swap, base must be fresh: it must come from a read that began after the batch
	// arrived.
	for fresh := false; err == nil; {
		if !fresh {
			base = r.fairness.awaitTurn(ctx, base)
			r.queue.fill(batch)
		}
		draft := batch.apply(ctx, base.Snapshot, r.registry.Version())
		if !draft.changed() {
			if fresh {
				return base.Snapshot, nil
			}
			base, err = r.latest(ctx)
			fresh = true
			continue
		}
		verified := r.startVerifying(ctx, draft)
		transactions := draft.Transactions // The upload may move them to a journal.
		var next *snapshot.Snapshot
		next, err = r.upload(ctx, draft)
		if err != nil {
			break
		}
		if err := <-verified; err != nil {
			batch.preconditionErr = err
			continue
		}
		var won bool
		won, err = r.swap(ctx, base, next)
		if won {
			r.registry.notifyPublished(next, transactions)
			return next, r.finish(ctx, base.Snapshot, next)
		}
		base = r.known.Load()
		fresh = false
	}
	return nil, err
}

// finish does what must follow the swap that published next, before any verdict is sent.
func (r *Repo) finish(ctx context.Context, base, next *snapshot.Snapshot) error {
	joined, left := catalogue.Changes(r.ID, base.Manifest, next.Manifest)
	defer r.startTidyingCatalogue(ctx, next, joined, left)()
	return r.witnessIfFirst(ctx, next)
}

// witnessIfFirst stores the witnesses of a repository whose first manifest was just published.
func (r *Repo) witnessIfFirst(ctx context.Context, published *snapshot.Snapshot) error {
	if published.Seq > 1 {
		return nil
	}
	if err := r.witnessCreation(ctx, published); err != nil {
		return unknownOutcome(err) // The change is published, so it has not failed. But success may be reported only once the witnesses exist.
	}
	return nil
}

// upload stores the draft's packs, tables, manifest and entries of the catalogue in parallel.
func (r *Repo) upload(ctx context.Context, draft *Draft) (*snapshot.Snapshot, error) {
	r.fairness.beginAttempt()
	defer func(began time.Time) { r.registry.meters.upload.Observe(time.Since(began).Seconds()) }(time.Now())
	uploads := r.registry.Blobs.Batch(r.ID, draft.Base.Epoch, r.registry.Version())
	link, err := draft.seal(ctx, uploads)
	if err != nil {
		return nil, err
	}
	catalogued := r.startCataloguing(ctx, draft)
	if err := uploads.Store(ctx); err != nil {
		return nil, err
	}
	if err := <-catalogued; err != nil {
		return nil, err
	}
	sealed := draft.Manifest // A pointer into the draft would keep its base alive, and so all history.
	return snapshot.New(r.registry.Blobs, r.ID, link, &sealed)
}

// swap moves the pointer from base to next. If it returns false and no error, another publisher
// won, and r.known is a newer state from which to try again.
func (r *Repo) swap(ctx context.Context, base *state, next *snapshot.Snapshot) (won bool, err error) {
	publishers := r.fairness.publishersAfter(base)
	pointer, err := manifest.Pointer{Manifest: next.Link, Turns: publishers}.Encode()
	if err != nil {
		return false, err
	}
	r.swapping.Store(next)
	defer r.swapping.Store(nil)
	defer func() { r.fairness.endAttempt(won) }()
	defer func(began time.Time) { r.registry.meters.observeSwap(time.Since(began), won, err) }(time.Now())

	inDoubt := false // It is set once a try has had an unknown outcome.
	version := base.version
	for range backoff.Tries(ctx, maxSwaps) {
		var swapped store.Version
		swapped, err = r.registry.Store.Swap(ctx, r.ID.PointerKey(), version, pointer)
		if err == nil {
			r.install(base, &state{next, swapped, publishers})
			return true, nil
		}
		// After an unknown outcome, a conflict or a failure proves nothing: the first try may have
		// won, or may still be on its way.
		inDoubt = inDoubt || errors.Is(err, store.ErrUnknown)
		if !inDoubt && !errors.Is(err, store.ErrConflict) {
			return false, err
		}
		now, readErr := r.latest(ctx)
		switch {
		case errors.Is(readErr, store.ErrCorrupt) && inDoubt:
			return false, unknownOutcome(readErr)
		case errors.Is(readErr, store.ErrCorrupt):
			return false, readErr // Some S3 services would let another swap recreate a lost pointer.
		case readErr != nil:
			err = readErr
		case now.Link == base.Link:
			version = now.version
		case !inDoubt:
			return false, nil
		default:
			// The pointer has moved past base, so no earlier try can still win. The chain shows
			// which manifest won.
			var successor manifest.Link
			successor, err = now.LinkTo(ctx, next.Seq)
			if err == nil {
				return successor == next.Link, nil
			}
			if errors.Is(err, store.ErrNotFound) {
				return false, unknownOutcome(err) // A sweep has deleted the manifests that would show it.
			}
		}
	}
	if inDoubt {
		return false, unknownOutcome(err)
	}
	return false, err
}

// unknownOutcome does not wrap cause, because errors.Is could then match an error that means a
// definite failure.
func unknownOutcome(cause error) error { return fmt.Errorf("%w: %s", ErrOutcomeUnknown, cause.Error()) }
