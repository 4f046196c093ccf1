// Package s3 keeps a store in a bucket of Amazon S3, or of any service that
// speaks its API and honours conditional writes.
//
//	PREFIX/immutable/KEY     written once, with If-None-Match
//	PREFIX/mutable/KEY       swapped with If-Match, never deleted
//	PREFIX/refkeeper-probe   the one object that the start-up probe writes
//
// The SDK signs and encodes requests, and never repeats one: only this package
// knows which requests are safe to repeat and what each failure proves.
package s3

import (
	"context"
	"fmt"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/semaphore"

	"github.com/refkeeper/refkeeper/internal/store"
)

// The key spaces, as prefixes of object names.
const (
	immutableSpace = "immutable/"
	mutableSpace   = "mutable/"
)

// Store is a store.Store in a bucket.
type Store struct {
	location
	limits
	client     *sdk.Client
	transport  transport
	readOnly   bool
	addressing Addressing
	conditions conditions
	// buffers counts the parts that all downloads together hold in memory.
	buffers *semaphore.Weighted
}

var _ store.Store = (*Store)(nil)

// limits are the same for every store outside this package's tests.
type limits struct {
	// stall is how long a request may go without moving a byte.
	stall time.Duration
	// pause is the longest wait before the second attempt of a request. It
	// doubles with each further attempt.
	pause time.Duration
	// startup bounds the search for credentials, and then the probe.
	startup time.Duration
	// partSize is the unit in which large values travel.
	partSize int64
}

func standardLimits() limits {
	return limits{stall: 15 * time.Second, pause: 50 * time.Millisecond, startup: 10 * time.Second, partSize: 8 << 20}
}

// Flush has nothing to wait for: a write is in the bucket when it returns.
func (s *Store) Flush(ctx context.Context) error { return ctx.Err() }

// Scrub has nothing to do: what the service keeps of a deleted object is out of reach.
func (s *Store) Scrub(ctx context.Context) error { return ctx.Err() }

// Close releases idle connections.
func (s *Store) Close() error {
	s.transport.pool.CloseIdleConnections()
	return nil
}

// object returns the name in the bucket of a key.
func (s *Store) object(space, key string) (string, error) {
	return s.prefix + space + key, store.CheckKey(key)
}

// writableObject is object for a key that is about to change.
func (s *Store) writableObject(space, key string) (string, error) {
	if s.readOnly {
		return "", fmt.Errorf("%w: %s is open for reading only", store.ErrInvalid, s.location)
	}
	return s.object(space, key)
}
