// Package record keeps small JSON values under mutable keys.
package record

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/backoff"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	version  = 1
	maxTries = 16
)

// envelope is a record's stored form. The nonce keeps a stored value from ever
// repeating, as the store requires.
type envelope[T any] struct {
	Version int    `json:"version"`
	Nonce   string `json:"nonce"`
	Value   T      `json:"value"`
}

// Load returns a record, or the zero T if it was never written.
func Load[T any](ctx context.Context, s store.Mutable, key string) (T, error) {
	stored, _, err := load[T](ctx, s, key)
	return stored.Value, err
}

func load[T any](ctx context.Context, s store.Mutable, key string) (stored envelope[T], at store.Version, err error) {
	value, err := s.Load(ctx, key, store.Absent)
	if errors.Is(err, store.ErrNotFound) {
		return stored, store.Absent, nil
	}
	if err != nil {
		return stored, store.Absent, err
	}
	err = json.Unmarshal(value.Data, &stored)
	switch {
	case stored.Version > version:
		err = fmt.Errorf("%s has record format %d, newer than the supported format %d: upgrade Refkeeper", key, stored.Version, version)
	case err != nil || stored.Version != version:
		err = fmt.Errorf("%w: %s is not a record", store.ErrCorrupt, key)
	}
	return stored, value.Version, err
}

// Update calls change on the record until its result is stored or it reports
// that there is nothing to change, and returns the record as it then is. After a
// lost reply change may meet its own result, so it must be idempotent.
func Update[T any](ctx context.Context, s store.Mutable, key string, change func(*T) bool) (none T, err error) {
	for range backoff.Tries(ctx, maxTries) {
		stored, at, loadErr := load[T](ctx, s, key)
		if loadErr != nil {
			return none, errors.Join(err, loadErr)
		}
		if !change(&stored.Value) {
			return stored.Value, nil
		}
		data, encodeErr := json.Marshal(envelope[T]{version, rand.Text(), stored.Value})
		if encodeErr != nil {
			return none, encodeErr
		}
		if _, err = s.Swap(ctx, key, at, data); err == nil {
			return stored.Value, nil
		}
		if !errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrUnknown) {
			break
		}
	}
	return none, fmt.Errorf("update %s: %w", key, err)
}
