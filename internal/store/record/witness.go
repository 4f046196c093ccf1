package record

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/store"
)

// WitnessPrefix is put before a mutable key to name that key's witness: a second mutable key that is
// written after the first, and says only that the first exists. Mutable keys are never deleted, so a
// key that has a witness and no value was lost.
const WitnessPrefix = "witnesses/"

// witnessData is the value of every witness, so two stores never disagree about one.
const witnessData = `{"version":1,"value":true}`

// Missing returns the error for a key that is known to have been written, and is gone.
func Missing(key string) error { return fmt.Errorf("%w: %s is missing", store.ErrCorrupt, key) }

// Witnessed reports whether key has a witness, even a damaged one.
func Witnessed(ctx context.Context, s store.Mutable, key string) (bool, error) {
	_, err := s.Load(ctx, WitnessPrefix+key, store.Absent)
	switch {
	case err == nil, errors.Is(err, store.ErrCorrupt):
		return true, nil
	case errors.Is(err, store.ErrNotFound):
		return false, nil
	}
	return false, err
}

// Witness stores the witness of a key that exists, unless it is stored already.
func Witness(ctx context.Context, s store.Mutable, key string) error {
	err := backoff.Standard(maxTries).Retry(ctx, func() error {
		_, err := s.Swap(ctx, WitnessPrefix+key, store.Absent, []byte(witnessData))
		return err
	}, store.ErrUnknown)
	if err == nil || errors.Is(err, store.ErrConflict) {
		return nil
	}
	return fmt.Errorf("store the witness of %s: %w", key, err)
}

// LoadWitnessed is like Load for a record whose loss must not be mistaken for the zero T. It fails with
// store.ErrCorrupt if the record is gone and has a witness. That costs a second round trip whenever
// the record is absent.
func LoadWitnessed[T any](ctx context.Context, s store.Mutable, key string) (T, error) {
	value, _, err := loadWitnessed[T](ctx, s, key)
	return value, err
}

func loadWitnessed[T any](ctx context.Context, s store.Mutable, key string) (value T, storedVersion store.Version, err error) {
	value, storedVersion, err = load[T](ctx, s, key)
	if err != nil || storedVersion != store.Absent {
		return value, storedVersion, err
	}
	witnessed, err := Witnessed(ctx, s, key)
	if err != nil || !witnessed {
		return value, storedVersion, err
	}
	// Both may have been written since the first read.
	value, storedVersion, err = load[T](ctx, s, key)
	if err == nil && storedVersion == store.Absent {
		err = Missing(key)
	}
	return value, storedVersion, err
}

// UpdateWitnessed is like Update for a record that has a witness. It fails if the record was lost, and it
// stores the witness when it creates the record.
func UpdateWitnessed[T any](ctx context.Context, s store.Mutable, key string, change func(*T) bool) (T, error) {
	var absent, created bool
	read := func(ctx context.Context, s store.Mutable, key string) (T, store.Version, error) {
		value, storedVersion, err := loadWitnessed[T](ctx, s, key)
		absent = storedVersion == store.Absent
		return value, storedVersion, err
	}
	value, err := update(ctx, s, key, read, func(value *T) bool {
		changed := change(value)
		created = created || (absent && changed)
		return changed
	})
	if err == nil && created {
		err = Witness(ctx, s, key)
	}
	return value, err
}

// ReplaceWitnessed is like Replace, and then stores the record's witness.
func ReplaceWitnessed[T any](ctx context.Context, s store.Mutable, key string, value T) error {
	if err := Replace(ctx, s, key, value); err != nil {
		return err
	}
	return Witness(ctx, s, key)
}

// Restore stores a backup's record in place of version old, and then its witness. It adds no checksum
// to a record that had none, since that would make damage in the backup look like a newer format.
func Restore(ctx context.Context, s store.Mutable, key string, old store.Version, backup []byte) error {
	var stored envelope
	if err := json.Unmarshal(backup, &stored); err != nil {
		return err
	}
	nonce := rand.Text()
	if stored.hasValidChecksum() {
		nonce = nonceWithChecksum(stored.Version, nonce, stored.Value)
	}
	data := encode(stored.Version, nonce, stored.Value)
	err := backoff.Standard(maxTries).Retry(ctx, func() error {
		_, err := s.Swap(ctx, key, old, data)
		return err
	}, store.ErrUnknown)
	if errors.Is(err, store.ErrConflict) {
		// The conflict may be with an earlier try whose reply was lost.
		current, loadErr := s.Load(ctx, key, store.Absent)
		if loadErr == nil && bytes.Equal(current.Data, data) {
			err = nil
		}
	}
	if err != nil {
		return fmt.Errorf("restore %s: %w", key, err)
	}
	return Witness(ctx, s, key)
}

// KeysWitnessed lists the keys under prefix that exist, or that have a witness.
func KeysWitnessed(ctx context.Context, s store.Mutable, prefix string) (keys []string, err error) {
	seen := map[string]bool{}
	for _, listed := range []string{prefix, WitnessPrefix + prefix} {
		for key, err := range s.Keys(ctx, listed) {
			if err != nil {
				return nil, err
			}
			key = strings.TrimPrefix(key, WitnessPrefix)
			if !seen[key] {
				seen[key] = true
				keys = append(keys, key)
			}
		}
	}
	return keys, nil
}
