// Package remote is a read-only store.Store that reads the store of a running server through its API.
package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Store refuses all writes.
type Store struct {
	store.ReadOnly
	client api.Client
}

var _ store.Store = (*Store)(nil)

// Open checks that the server answers, and that the token is an admin's.
func Open(ctx context.Context, c *api.Client) (*Store, error) {
	s := &Store{client: *c}
	s.client.Transport = stallGuard{cmp.Or(c.Transport, http.DefaultTransport)}
	s.client.MaxAnswer = 2 * store.MaxMutableSize
	for _, err := range s.Keys(ctx, "format") {
		if errors.Is(err, store.ErrNotFound) {
			return nil, fmt.Errorf("%s does not offer its store: check the URL, and the server's version", c.URL())
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Load implements store.Mutable. It always returns the data.
func (s *Store) Load(ctx context.Context, key string, _ store.Version) (store.Value, error) {
	r, err := s.client.GetStoreRecord(ctx, api.GetStoreRecordParams{Key: key})
	if err != nil {
		return store.Value{}, classify(ctx, err)
	}
	return store.Value{Data: r.Data, Version: store.Version(r.Version)}, nil
}

// List implements store.Immutable.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return s.list(ctx, func() (io.ReadCloser, error) {
		return s.client.ListStoreValues(ctx, api.ListStoreValuesParams{Prefix: prefix})
	})
}

// ListPage implements store.Immutable. It reads the whole listing.
func (s *Store) ListPage(ctx context.Context, prefix, after string, limit int) ([]store.Entry, error) {
	return store.SelectPage(s.List(ctx, prefix), after, limit)
}

// Keys implements store.Mutable.
func (s *Store) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return store.KeysOf(s.list(ctx, func() (io.ReadCloser, error) {
		return s.client.ListStoreRecords(ctx, api.ListStoreRecordsParams{Prefix: prefix})
	}))
}

// KeysPage implements store.Mutable. It reads the whole listing.
func (s *Store) KeysPage(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	return store.SelectKeys(s.Keys(ctx, prefix), after, limit)
}

// list sends a request for a listing, and yields the lines of the answer.
func (s *Store) list(ctx context.Context, send func() (io.ReadCloser, error)) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		body, err := send()
		if err != nil {
			yield(store.Entry{}, classify(ctx, err))
			return
		}
		defer body.Close()
		for lines := json.NewDecoder(body); ; {
			var line api.Listed
			if err := lines.Decode(&line); err != nil {
				yield(store.Entry{}, s.bodyError(ctx, err))
				return
			}
			if line.End || !yield(store.Entry{Key: line.Key, Size: line.Size}, nil) {
				return
			}
		}
	}
}

// Now fails, since the API does not offer the store's clock.
func (*Store) Now(context.Context) (time.Time, error) {
	return time.Time{}, fmt.Errorf("%w: the API does not report the store's time", store.ErrInvalid)
}

// Close has nothing to release.
func (*Store) Close() error { return nil }
