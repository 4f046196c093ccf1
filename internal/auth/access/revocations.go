package access

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

var errRevoked = fmt.Errorf("the credential was revoked: %w", ErrUnauthenticated)

// revocations stores and checks revocations. Each takes four writes:
//
//  1. Announce the id in the recent list. From here on the credential is refused and not listed.
//  2. Store its marker, an empty immutable key, since the list keeps only the latest ids.
//  3. Announce the id again. A node that looks only for the marker when it first reads a
//     credential may have found none after write 1.
//  4. Store the duplicate marker, which survives the loss of the first, and shows that all writes were made.
//
// An id is revoked if it is in the recent list or has either marker. A node that finds a revoked id
// without its duplicate marker finishes the revocation, from write 2 on.
type revocations struct {
	store  store.Store
	log    *slog.Logger
	recent *recentReader
	// created says that the recent list is known to exist in the store.
	created atomic.Bool
}

func (r *revocations) revoke(ctx context.Context, id ID) error {
	if err := r.announce(ctx, []ID{id}); err != nil {
		return fmt.Errorf("revoke %s, which may still work, so run the command again: %w", id, err)
	}
	finishErr := r.finish(ctx, []ID{id})
	_, readErr := r.recent.fresh(ctx) // The read makes the revocation take effect on this node immediately.
	err := errors.Join(finishErr, readErr)
	if err == nil {
		err = r.store.Flush(ctx) // The revocation then survives a loss of the ledger tier's log.
	}
	if err != nil {
		return fmt.Errorf("%s is revoked, but run the command again to finish: %w", id, err)
	}
	return nil
}

// finish makes writes 2 to 4 of each revocation.
func (r *revocations) finish(ctx context.Context, ids []ID) error {
	if len(ids) == 0 {
		return nil
	}
	if err := r.storeMarkers(ctx, keys.RevokedPrefix, ids); err != nil {
		return err
	}
	if err := r.announce(ctx, ids); err != nil {
		return err
	}
	return r.storeMarkers(ctx, keys.DuplicateRevokedPrefix, ids)
}

func (r *revocations) storeMarkers(ctx context.Context, prefix string, ids []ID) error {
	return parallel.Each(ctx, store.Parallel, ids, func(ctx context.Context, id ID) error {
		return r.store.Create(ctx, prefix+string(id), store.Bytes(nil))
	})
}

// distinctValid returns each valid id once, in order.
func distinctValid(ids []ID) []ID {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	return slices.DeleteFunc(ids, func(id ID) bool { return !id.valid() })
}

// announce adds one id to the recent list. For several ids, it instead makes every node check each cached credential
// against the store.
//
// It stores the marker of any id that it pushes out of the list. So a node that read the list, and then found no
// marker, will see the revocation in a later read.
func (r *revocations) announce(ctx context.Context, ids []ID) error {
	return r.updateRecent(ctx, func(n *recentList) (bool, error) {
		if len(ids) > 1 {
			n.Count += maxRecent + 1 // Latest cannot reach back that far.
			return true, nil
		}
		excess := max(0, len(n.Latest)-maxRecent+1)
		err := r.storeMarkers(ctx, keys.RevokedPrefix, distinctValid(n.Latest[:excess]))
		n.Count++
		n.Latest = append(n.Latest[excess:], ids[0])
		return true, err
	})
}

// updateRecent is record.Update for the recent list, with a change that may fail. It first resets the list if the
// record is lost or damaged.
func (r *revocations) updateRecent(ctx context.Context, change func(*recentList) (bool, error)) error {
	var changeErr error
	update := func() error {
		_, err := record.UpdateWitnessed(ctx, r.store, keys.Revocations, func(n *recentList) (changed bool) {
			if n.Count == 0 || n.Count < r.recent.highest.Load() {
				n.Count = r.recent.firstCount()
			}
			changed, changeErr = change(n)
			return changed && changeErr == nil
		})
		return err
	}
	err := update()
	if errors.Is(err, store.ErrCorrupt) {
		if err := r.replaceRecent(ctx); err != nil {
			return err
		}
		err = update()
	}
	return errors.Join(err, changeErr)
}

func (r *revocations) replaceRecent(ctx context.Context) error {
	changes, err := firstChanges(ctx, r.store)
	if err != nil {
		return err
	}
	return record.Replace(ctx, r.store, keys.Revocations, recentList{Count: r.recent.firstCount(), Changes: changes})
}

// createRecent writes the recent list along with a store's first credential. Polling an absent list
// would cost a second read, of its witness. Nodes can also tell when an existing list was lost and
// replaced.
func (r *revocations) createRecent(ctx context.Context) {
	if r.created.Load() {
		return
	}
	_, err := record.UpdateWitnessed(ctx, r.store, keys.Revocations, func(n *recentList) bool {
		if n.Count > 0 {
			return false
		}
		n.Count = r.recent.firstCount()
		return true
	})
	r.created.Store(err == nil) // Credentials work without the list, and the next new credential retries.
}

// checkStore fails if c or a maker has a marker, or is anywhere in the recent list. The caller must
// have read that list before the call.
func (r *revocations) checkStore(ctx context.Context, c *Credential, before *recentState) error {
	if c.revokedBy(before.Latest) {
		return errRevoked
	}
	var markers []string
	for _, id := range c.lineage() {
		markers = append(markers, keys.RevokedPrefix+string(id), keys.DuplicateRevokedPrefix+string(id))
	}
	return parallel.Each(ctx, store.Parallel, markers, func(ctx context.Context, key string) error {
		found, err := r.hasMarker(ctx, key)
		if found {
			return errRevoked
		}
		return err
	})
}

// hasMarker reports whether a marker is stored, even a damaged one.
func (r *revocations) hasMarker(ctx context.Context, key string) (bool, error) {
	_, err := store.Read(ctx, r.store, key, maxValueSize)
	if err != nil && !damage.Is(err) {
		return false, err
	}
	return !errors.Is(err, store.ErrNotFound), nil
}

// revokedIDs are the ids in the recent list, those with a marker, and those with a duplicate marker.
type revokedIDs struct{ announced, marked, duplicated idSet }

func (r revokedIDs) has(id ID) bool { return r.announced[id] || r.marked[id] || r.duplicated[id] }

func (r *revocations) list(ctx context.Context) (all revokedIDs, err error) {
	// The recent list is read first, because an id that leaves it meanwhile has a marker.
	latest, err := r.recent.fresh(ctx)
	if err != nil {
		return all, err
	}
	all.announced = idSet{}
	for _, id := range distinctValid(latest.Latest) {
		all.announced[id] = true
	}
	if all.duplicated, err = idsUnder(ctx, r.store, keys.DuplicateRevokedPrefix); err != nil {
		return all, err
	}
	all.marked, err = idsUnder(ctx, r.store, keys.RevokedPrefix)
	return all, err
}

// finishAll lists the revocations, and finishes those that were interrupted. It fails only if nodes may
// not know of a revocation.
func (r *revocations) finishAll(ctx context.Context) (revokedIDs, error) {
	all, err := r.list(ctx)
	if err != nil {
		return all, err
	}
	now := time.Now()
	unfinished := slices.DeleteFunc(union(all.announced, all.marked), func(id ID) bool { return all.duplicated[id] || id.expiredAt(now) })
	err = r.finish(ctx, unfinished)
	if err == nil {
		return all, nil
	}
	if slices.ContainsFunc(unfinished, func(id ID) bool { return !all.announced[id] }) {
		return all, fmt.Errorf("tell all nodes of an unfinished revocation: %w", err)
	}
	r.log.Warn("a revocation could not be finished", "error", err)
	return all, nil
}

// finishAnnounced finishes the newly announced revocations after each poll, until polled is closed.
func (r *revocations) finishAnnounced(ctx context.Context, polled <-chan struct{}) {
	done := &position{}
	failing := false
	for range polled {
		latest := r.recent.last.Load()
		ids, complete := latest.announcedSince(done)
		if !complete {
			ids = latest.Latest
		}
		err := r.finishUnfinished(ctx, distinctValid(ids))
		if err == nil {
			done = latest.position
		} else if !failing && ctx.Err() == nil {
			r.log.Warn("a revocation could not be finished", "error", err)
		}
		failing = err != nil
	}
}

// finishUnfinished finishes the revocations of those ids that are unexpired and have no duplicate marker.
func (r *revocations) finishUnfinished(ctx context.Context, ids []ID) error {
	var unfinished []ID
	for _, id := range ids {
		if id.expiredAt(time.Now()) {
			continue
		}
		finished, err := r.hasMarker(ctx, keys.DuplicateRevokedPrefix+string(id))
		if err != nil {
			return err
		}
		if !finished {
			unfinished = append(unfinished, id)
		}
	}
	return r.finish(ctx, unfinished)
}
