package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// ErrPointerMoved means that the pointer changed between a repair's plan and its swap.
var ErrPointerMoved = fault.New(fault.Conflict, "the repository changed during the repair: run it again")

// Overwrite moves the pointer to a stored manifest, if the pointer is still at version old. A
// repair publishes this way when no draft can be built on what the pointer holds.
func (r *Repo) Overwrite(ctx context.Context, old store.Version, next *snapshot.Snapshot) error {
	pointer, err := manifest.Pointer{Manifest: next.Link}.Encode()
	if err != nil {
		return err
	}
	// The state that the pointer held is not known, so all entries are stored.
	if next.Version >= manifest.Version2 {
		if err := catalogue.Add(ctx, r.registry.Store, catalogue.Members(r.ID, next.Manifest), next.Seq); err != nil {
			return err
		}
	}
	_, err = r.registry.Store.Swap(ctx, r.ID.PointerKey(), old, pointer)
	switch {
	case errors.Is(err, store.ErrConflict):
		return ErrPointerMoved
	case errors.Is(err, store.ErrUnknown):
		return unknownOutcome(err)
	case err != nil:
		return err
	}
	r.registry.notifyPublished(next, next.Transactions)
	defer r.startTidyingCatalogue(ctx, next, nil, catalogue.PossibleMembers(r.ID, next.Manifest))()
	if err := r.witnessCreation(ctx, next); err != nil {
		return fmt.Errorf("the repair was published, but its witnesses could not be stored: %w", err)
	}
	_, err = r.latest(ctx)
	return err
}

// LastSeen returns the newest manifest that this node knows to have been published, or the zero
// Link. If the pointer has diverged, that is the last manifest from before the divergence.
func (r *Repo) LastSeen() manifest.Link {
	if from := r.chain.divergedFrom(); from != nil {
		return from.Link
	}
	if known := r.known.Load(); known != nil {
		return known.Link
	}
	return manifest.Link{}
}
