package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/refkeeper/refkeeper/internal/backoff"
	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/record"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	// revokedPrefix and an id make an empty immutable key, which is the revocation.
	revokedPrefix = "access/revoked/"
	// NewsKey tells nodes of revocations, since they do not look again by themselves.
	NewsKey = "access/revocations"

	maxNews   = 256
	pollEvery = 1500 * time.Millisecond
	// maxNewsAge is how soon a revocation holds everywhere. A node that cannot get
	// newer news refuses all tokens.
	maxNewsAge = 4500 * time.Millisecond
)

var errRevoked = fmt.Errorf("the credential was revoked: %w", ErrUnauthenticated)

// news is the latest revocations, of Count in all.
type news struct {
	Count  uint64 `json:"count"`
	Latest []ID   `json:"latest"`

	// asked is when the read of it began.
	asked time.Time
}

// since returns what was revoked after the first count, if the news reaches back that far.
func (n *news) since(count uint64) ([]ID, bool) {
	missed := n.Count - min(count, n.Count)
	if missed > uint64(len(n.Latest)) {
		return nil, false
	}
	return n.Latest[len(n.Latest)-int(missed):], true
}

type revocations struct {
	store   store.Store
	known   atomic.Pointer[news]
	reading chan struct{} // Holds a token during a read of the news, and guards the rest.

	failure error
	failed  time.Time
}

func newRevocations(s store.Store) *revocations {
	r := &revocations{store: s, reading: make(chan struct{}, 1)}
	r.known.Store(&news{})
	return r
}

// revoke stores the revocation before it tells of it. So whoever read the news and
// then found no revocation will meet it in later news.
func (r *revocations) revoke(ctx context.Context, id ID) error {
	if err := r.store.Create(ctx, revokedPrefix+string(id), store.Bytes(nil)); err != nil {
		return err
	}
	_, err := record.Update(ctx, r.store, NewsKey, func(n *news) bool {
		if slices.Contains(n.Latest, id) {
			return false
		}
		n.Count, n.Latest = n.Count+1, append(n.Latest[max(0, len(n.Latest)-maxNews+1):], id)
		return true
	})
	if err == nil {
		_, err = r.askedAfter(ctx, time.Now())
	}
	return err
}

// check asks the store itself.
func (r *revocations) check(ctx context.Context, c *Credential) error {
	return blobs.Each(ctx, c.lineage(), func(ctx context.Context, id ID) error {
		switch mark, err := r.store.Open(ctx, revokedPrefix+string(id), store.Range{}); {
		case errors.Is(err, store.ErrNotFound):
			return nil
		case err != nil:
			return err
		default:
			_ = mark.Close() // It is empty.
			return errRevoked
		}
	})
}

// current needs a trip to the store only if watch has fallen behind.
func (r *revocations) current(ctx context.Context) (*news, error) {
	return r.askedAfter(ctx, time.Now().Add(-maxNewsAge))
}

func (r *revocations) askedAfter(ctx context.Context, t time.Time) (*news, error) {
	if known := r.known.Load(); known.asked.After(t) {
		return known, nil
	}
	arrived := time.Now()
	select {
	case r.reading <- struct{}{}:
		defer func() { <-r.reading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if known := r.known.Load(); known.asked.After(t) {
		return known, nil
	}
	if r.failed.After(arrived) {
		return nil, r.failure // Or all who wait would fail slowly, one by one.
	}
	asked := time.Now()
	latest, err := record.Load[news](ctx, r.store, NewsKey)
	if err != nil {
		if r.failure = fmt.Errorf("read the revocations: %w", err); ctx.Err() == nil {
			r.failed = time.Now()
		}
		return nil, r.failure
	}
	latest.asked = asked
	r.known.Store(&latest)
	return &latest, nil
}

func (r *revocations) watch(ctx context.Context) {
	for backoff.Sleep(ctx, pollEvery) == nil {
		_, _ = r.askedAfter(ctx, time.Now()) // If it goes on failing, requests will say why.
	}
}
