package access

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/keyed"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// maxChangeSize leaves room in the recent list for its ids and keys.
const maxChangeSize = 160 << 10

var errChangeTooLarge = fault.Errorf(fault.TooLarge, "refused: the change would store more than %d KiB at once", maxChangeSize>>10)

// changes makes the changes to watched records. Each takes three steps:
//
//  1. Swap the new values into the recent list, as its pending change. From here on the change is in effect,
//     since nodes prefer a pending value to the stored one.
//  2. Store each record, its witness (a key that shows that the record should exist) and its index keys.
//  3. Swap the recent list again, so that it has only the keys. Nodes then drop those from their caches.
//
// The list holds one pending change, and a change is computed between a read of the list and the swap of step 1.
// So changes are serializable, and one that spans records is atomic. Any node can make steps 2 and 3.
type changes struct {
	store       store.Store
	revocations *revocations
	// committing keeps a node's own changes from losing swaps to each other.
	committing keyed.Lock[struct{}]
}

// pendingChange is a change whose records may not be stored yet.
type pendingChange struct {
	ID     string        `json:"id"`
	Writes []recordWrite `json:"writes"`
}

// recordWrite is the new value of one record, with the index keys that it gains and loses.
type recordWrite struct {
	Key     string                   `json:"key"`
	Record  revised[json.RawMessage] `json:"record"`
	Index   []string                 `json:"index,omitempty"`
	Unindex []string                 `json:"unindex,omitempty"`
}

// storedChange is a change whose records are all stored.
type storedChange struct {
	ID   string   `json:"id"`
	Keys []string `json:"keys,omitempty"`
}

// newStamp returns random text that tells one change, team or index key from all others.
func newStamp() string { return strings.ToLower(rand.Text()[:idRandomSize]) }

// draft collects the writes of a change. It is safe for concurrent use.
type draft struct {
	mu     sync.Mutex
	writes []recordWrite
}

func (d *draft) add(write recordWrite) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.writes = append(d.writes, write)
}

// commit makes the change that decide puts in a draft, and returns once it is durable. It calls decide again if
// another writer came first. With an error too, changed says whether the change is, or may be, in effect.
func (c *changes) commit(ctx context.Context, decide func(*draft) error) (changed bool, err error) {
	if err := c.committing.Lock(ctx, struct{}{}); err != nil {
		return false, err
	}
	changed, err = c.announceAndStore(ctx, decide)
	c.committing.Unlock(struct{}{})
	if err != nil {
		return changed, err
	}
	// A change that is repeated is flushed too, since its first run may have failed here.
	if err := c.store.Flush(ctx); err != nil {
		return changed, unfinished(err)
	}
	return changed, nil
}

func unfinished(err error) error {
	return fmt.Errorf("the change is in effect, but run the command again to finish: %w", err)
}

func (c *changes) announceAndStore(ctx context.Context, decide func(*draft) error) (changed bool, err error) {
	c.revocations.createRecent(ctx)
	id := newStamp()
	swapSent := false
	err = c.revocations.updateRecent(ctx, func(list *recentList) (bool, error) {
		changed = list.hasChange(id) // The reply to an earlier swap may have been lost.
		if changed {
			return false, nil
		}
		wasPending := list.Pending != nil
		err := c.storePending(ctx, list)
		if err == nil {
			list.Pending, err = c.prepare(ctx, list, id, decide)
		}
		if swapSent && errors.Is(err, store.ErrUnavailable) { // The earlier swap may still take effect.
			return false, errors.Join(err, store.ErrUnknown)
		}
		changed = list.hasChange(id)
		swapSent = swapSent || changed
		return changed || wasPending, err
	})
	if errors.Is(err, store.ErrUnknown) {
		return true, fmt.Errorf("the change may have been made, so run the command again: %w", err)
	}
	if err != nil {
		return false, err
	}
	if changed {
		err = c.finish(ctx, id)
	}
	_, readErr := c.revocations.recent.fresh(ctx) // The read makes the change take effect on this node immediately.
	if err := errors.Join(err, readErr); err != nil {
		return changed, unfinished(err)
	}
	return changed, nil
}

// prepare returns nil if decide changes nothing.
func (c *changes) prepare(ctx context.Context, list *recentList, id string, decide func(*draft) error) (*pendingChange, error) {
	if len(list.Changes) == 0 {
		if err := requireVersion2(ctx, c.store, "a user, a team or a trust"); err != nil {
			return nil, err
		}
	}
	var d draft
	if err := decide(&d); err != nil || len(d.writes) == 0 {
		return nil, err
	}
	pending := &pendingChange{id, d.writes}
	encoded, err := json.Marshal(pending)
	if err != nil {
		return nil, err
	}
	if len(encoded) > maxChangeSize {
		return nil, errChangeTooLarge
	}
	return pending, nil
}

func requireVersion2(ctx context.Context, s store.Mutable, feature string) error {
	version, err := census.Format(ctx, s)
	if err == nil && version == manifest.Version1 {
		return fault.Errorf(fault.Conflict, `refused: %s needs storage format 2, which the server's admin can set with "refkeeper store upgrade"`, feature)
	}
	return err
}

// finish makes steps 2 and 3 of a change, unless another node has.
func (c *changes) finish(ctx context.Context, id string) error {
	return c.revocations.updateRecent(ctx, func(list *recentList) (bool, error) {
		if list.Pending == nil || list.Pending.ID != id {
			return false, nil
		}
		return true, c.storePending(ctx, list)
	})
}

// settle finishes the pending change, if there is one. The store's records and index keys then show every
// change that was in effect before the call.
func (c *changes) settle(ctx context.Context) error {
	recent, err := c.revocations.recent.fresh(ctx)
	if err != nil || recent.Pending == nil {
		return err
	}
	return c.finish(ctx, recent.Pending.ID)
}

// finishAbandoned runs until ctx ends. It finishes each change that stays pending for two polls, since
// its node may have crashed.
func (c *changes) finishAbandoned(ctx context.Context) {
	var earlier *pendingChange
	failing := false
	for backoff.Sleep(ctx, 2*pollEvery) == nil {
		pending := c.revocations.recent.last.Load().Pending
		if pending != nil && earlier != nil && pending.ID == earlier.ID {
			err := c.finish(ctx, pending.ID)
			if err != nil && !failing && ctx.Err() == nil {
				c.revocations.log.Warn("a change to users, teams or trusts is in effect, but could not be finished", "error", err)
			}
			failing = err != nil
		}
		earlier = pending
	}
}

// storePending stores the writes of the list's pending change, and then leaves only their keys in the list.
func (c *changes) storePending(ctx context.Context, list *recentList) error {
	if list.Pending == nil {
		return nil
	}
	if err := parallel.Each(ctx, store.Parallel, list.Pending.Writes, c.storeWrite); err != nil {
		return err
	}
	stored := storedChange{ID: list.Pending.ID}
	for _, write := range list.Pending.Writes {
		stored.Keys = append(stored.Keys, write.Key)
	}
	list.Pending = nil
	list.Changes = append(list.Changes, stored)
	for len(list.Changes) > 1 && len(changedKeys(list.Changes)) > maxRecent {
		list.Changes = list.Changes[1:]
	}
	return nil
}

// storeWrite may run late, after later changes. It then leaves the record alone, and at worst stores an index key that
// is stale. It creates index keys after the record, so a listed key that its record lacks is stale for good.
func (c *changes) storeWrite(ctx context.Context, write recordWrite) error {
	_, err := record.UpdateOrReset(ctx, c.store, write.Key, func(stored *revised[json.RawMessage]) bool {
		if stored.Revision >= write.Record.Revision {
			return false
		}
		*stored = write.Record
		return true
	})
	if err != nil {
		return err
	}
	if err := record.Witness(ctx, c.store, write.Key); err != nil {
		return err
	}
	return errors.Join(parallel.Each(ctx, store.Parallel, write.Index, c.createIndexKey), parallel.Each(ctx, store.Parallel, write.Unindex, c.store.Delete))
}

func (c *changes) createIndexKey(ctx context.Context, key string) error {
	return c.store.Create(ctx, key, store.Bytes(nil))
}

func changedKeys(changes []storedChange) (all []string) {
	for _, change := range changes {
		all = append(all, change.Keys...)
	}
	return all
}

func (n *recentList) indexOfChange(id string) int {
	return slices.IndexFunc(n.Changes, func(change storedChange) bool { return change.ID == id })
}

func (n *recentList) hasChange(id string) bool {
	return n.Pending != nil && n.Pending.ID == id || n.indexOfChange(id) >= 0
}

// keysChangedSince returns the keys of the records that were stored after an earlier value of the list. complete
// is false if n does not reach back that far.
func (n *recentList) keysChangedSince(earlier *recentList) (changed []string, complete bool) {
	if len(earlier.Changes) == 0 {
		return nil, len(n.Changes) == 0
	}
	seen := n.indexOfChange(earlier.Changes[len(earlier.Changes)-1].ID)
	return changedKeys(n.Changes[seen+1:]), seen >= 0
}

// pendingValue returns the value that the pending change gives a record, if it gives one.
func (n *recentList) pendingValue(key string) (value json.RawMessage, found bool) {
	if n.Pending == nil {
		return nil, false
	}
	for _, write := range n.Pending.Writes {
		if write.Key == key {
			return write.Record.Value, true
		}
	}
	return nil, false
}

// HasFieldsThatMustBeKnown implements record.Strict. The first release cannot tell that a user is disabled, so it
// must refuse the list, and with it every token and key, once there is a user.
func (n recentList) HasFieldsThatMustBeKnown() bool { return n.Pending != nil || len(n.Changes) > 0 }

// firstChanges returns the Changes for a new recent list that replaces a lost one. If the store has users or
// teams, the result is one empty change. So nodes empty their caches, and the first release still refuses the list.
func firstChanges(ctx context.Context, s store.Mutable) ([]storedChange, error) {
	found, err := s.KeysPage(ctx, keys.PeoplePrefix, "", 1)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return []storedChange{{ID: newStamp()}}, nil
}
