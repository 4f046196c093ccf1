package forks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// expiryUser is the user whom the log and the events name for the deletion of an expired fork. The deletion needs
// a user, because a change without one counts as the server's upkeep, which the log and the events do not show.
const expiryUser = "(expiry)"

const (
	// maxClockLead is how far a node's clock may be ahead of the store's, and still decide that a fork has expired.
	maxClockLead = 5 * time.Minute
	// clockTimeout is how long a deletion waits to read the store's clock.
	clockTimeout = time.Second
)

func hasExpired(m *manifest.Manifest) bool {
	return m.Live() && m.Expires != 0 && m.Expires <= manifest.At(time.Now())
}

// DeleteIfExpired deletes a fork whose time is over, and returns its new state. It returns the state of any other
// repository as it is, without a call to the store.
func (x Index) DeleteIfExpired(ctx context.Context, state *snapshot.Snapshot) (*snapshot.Snapshot, error) {
	if !hasExpired(state.Manifest) || x.tooEarlyByStoreClock(ctx, state.Expires) {
		return state, nil
	}
	deletion := publish.Change{Alone: true, FreesSpace: true, Apply: func(_ context.Context, draft *publish.Draft) error {
		if hasExpired(draft.Base.Manifest) { // Otherwise it was deleted meanwhile, and perhaps undeleted.
			draft.CommitDeletion(manifest.Actor{User: expiryUser})
		}
		return nil
	}}
	latest, err := x.Registry.Repo(state.Repo).Publish(ctx, deletion)
	if errors.Is(err, store.ErrCorrupt) {
		return nil, err
	}
	if err != nil {
		// err is not wrapped. It may say that the outcome of the deletion is unknown, and a client would take that
		// for the outcome of its own request, such as a push. That request has certainly not been applied.
		return nil, fmt.Errorf("%w: could not delete an expired fork: %s", store.ErrUnavailable, err.Error())
	}
	x.TryUpdate(ctx, latest)
	return latest, nil
}

// tooEarlyByStoreClock keeps a node whose clock is far ahead from deleting every fork that is to expire. If the
// store's clock cannot be read, the node's own decides.
func (x Index) tooEarlyByStoreClock(ctx context.Context, expires manifest.Time) bool {
	ctx, cancel := context.WithTimeout(ctx, clockTimeout)
	defer cancel()
	now, err := x.Registry.Store.Now(ctx)
	return err == nil && expires.UTC().Sub(now) > maxClockLead
}
