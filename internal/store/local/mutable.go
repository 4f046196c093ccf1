package local

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"

	"github.com/refkeeper/refkeeper/internal/lss"
	"github.com/refkeeper/refkeeper/internal/lss/disk"
	"github.com/refkeeper/refkeeper/internal/store"
)

// damagedVersion is the version of any value that fails its checksum.
const damagedVersion store.Version = "damaged"

// The log shows a change before it is durable, but Load must not. So a swap holds its key's lock until
// its sync has ended, and a mutable key is read from the log only under that lock. The cache holds
// only durable values, so it is read without the lock.

// Load implements store.Mutable.
func (s *Store) Load(ctx context.Context, key string, known store.Version) (store.Value, error) {
	if err := checkCall(ctx, key); err != nil {
		return store.Value{}, err
	}
	value, ok := s.cache.Get(key)
	if !ok {
		if err := s.locks.Lock(ctx, MutablePrefix+key); err != nil {
			return store.Value{}, err
		}
		defer s.locks.Unlock(MutablePrefix + key)
		var err error
		value, err = s.durableValue(key)
		if err != nil {
			return value, keyError(key, err)
		}
	}
	if value.Version == known {
		return store.Value{Version: known}, nil
	}
	return store.Value{Data: bytes.Clone(value.Data), Version: value.Version}, nil
}

// Swap implements store.Mutable. Once the value is in the log, it waits for the sync even if ctx ends.
func (s *Store) Swap(ctx context.Context, key string, old store.Version, data []byte) (store.Version, error) {
	if err := checkCall(ctx, key); err != nil {
		return store.Absent, err
	}
	if len(data) > store.MaxMutableSize {
		return store.Absent, fmt.Errorf("%w: mutable value of %d bytes", store.ErrInvalid, len(data))
	}
	if err := s.locks.Lock(ctx, MutablePrefix+key); err != nil {
		return store.Absent, err
	}
	defer s.locks.Unlock(MutablePrefix + key)
	current, err := s.durableValue(key)
	if err != nil && !errors.Is(err, lss.ErrNotFound) && current.Version != damagedVersion {
		return store.Absent, keyError(key, err)
	}
	if current.Version != old {
		return store.Absent, fmt.Errorf("%s: %w", key, store.ErrConflict)
	}
	version, err := s.setDurably(ctx, key, data)
	return version, keyError(key, err)
}

// durableValue returns a key's durable value. The caller holds the key's lock.
func (s *Store) durableValue(key string) (store.Value, error) {
	if value, ok := s.cache.Get(key); ok {
		return value, nil
	}
	data, err := s.log.Get(MutablePrefix + key)
	if errors.Is(err, disk.ErrCorrupt) {
		return store.Value{Version: damagedVersion}, err
	}
	if err != nil {
		return store.Value{}, err
	}
	return s.cacheValue(key, data), nil
}

// setDurably sets a key's value and syncs it. The caller holds the key's lock.
func (s *Store) setDurably(ctx context.Context, key string, data []byte) (store.Version, error) {
	if err := s.put(ctx, MutablePrefix+key, store.Bytes(data)); err != nil {
		return store.Absent, err
	}
	if err := s.log.Sync(); err != nil {
		s.cache.Remove(key) // The log now shows what is known to be durable.
		return store.Absent, err
	}
	return s.cacheValue(key, data).Version, nil
}

func (s *Store) cacheValue(key string, data []byte) store.Value {
	value := store.Value{Data: bytes.Clone(data), Version: versionOf(data)}
	s.cache.Put(key, value)
	return value
}

func versionOf(data []byte) store.Version {
	sum := sha256.Sum256(data)
	return store.Version(hex.EncodeToString(sum[:16]))
}

// Keys implements store.Mutable.
func (s *Store) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return s.durableKeys(ctx, prefix, "")
}

// KeysPage implements store.Mutable.
func (s *Store) KeysPage(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	return store.TakePage(s.durableKeys(ctx, prefix, after), limit)
}

func (s *Store) durableKeys(ctx context.Context, prefix, after string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for entry, err := range listSpace(ctx, s.log, MutablePrefix, prefix, after) {
			if err == nil {
				err = s.awaitDurable(ctx, entry.Key)
			}
			if errors.Is(err, lss.ErrNotFound) {
				continue
			}
			if !yield(entry.Key, err) || err != nil {
				return
			}
		}
	}
}

// awaitDurable waits for the end of any swap that is creating the key.
func (s *Store) awaitDurable(ctx context.Context, key string) error {
	if _, ok := s.cache.Get(key); ok {
		return nil
	}
	logKey := MutablePrefix + key
	if err := s.locks.Lock(ctx, logKey); err != nil {
		return err
	}
	defer s.locks.Unlock(logKey)
	_, err := s.log.Size(logKey)
	return keyError(key, err)
}
