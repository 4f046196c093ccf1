package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const maxSwaps = 8

// mutableKey is a mutable key, with its values as last seen in both stores.
type mutableKey struct {
	key      string
	src, dst store.Value
	// damage says why the key cannot be copied.
	damage error
	// kept is set for a setting that the destination wrote itself, and keeps.
	kept bool
	// boundRepo is set if the key is a name. It is the repository that the name is bound to in the source.
	boundRepo *repository
}

func (m *mutableKey) inSource() bool      { return m.src.Version != store.Absent }
func (m *mutableKey) inDestination() bool { return m.dst.Version != store.Absent }

func (m *mutableKey) upToDate() bool {
	return m.inSource() && m.inDestination() && bytes.Equal(m.src.Data, m.dst.Data)
}

// differsInDestination reports whether the destination has a value that is not the source's.
func (m *mutableKey) differsInDestination() bool {
	return m.inDestination() && !m.upToDate() && m.damage == nil
}

// decodeErrors says why each store's value cannot be read as a record.
func (m *mutableKey) decodeErrors() (srcErr, dstErr error) {
	_, srcErr = record.Decode[json.RawMessage](m.key, m.src.Data)
	_, dstErr = record.Decode[json.RawMessage](m.key, m.dst.Data)
	return srcErr, dstErr
}

// load returns the zero Value for a key that is absent.
func load(ctx context.Context, s store.Mutable, key string) (store.Value, error) {
	value, err := s.Load(ctx, key, store.Absent)
	if errors.Is(err, store.ErrNotFound) {
		return store.Value{}, nil
	}
	return value, err
}

// copyMutable stores a receipt, and then gives the destination the source's value. It fails if the destination's
// value has changed since the comparison.
func (c *copier) copyMutable(ctx context.Context, m *mutableKey) error {
	if err := c.receipts.storeReceipt(ctx, m.key, m.src.Data); err != nil || m.upToDate() {
		return err
	}
	err := c.swap(ctx, m)
	if err == nil {
		c.stats.records.Add(1)
	}
	return inDestination(err)
}

func (c *copier) swap(ctx context.Context, mutable *mutableKey) (err error) {
	for range backoff.Tries(ctx, maxSwaps) {
		var version store.Version
		version, err = c.dst.Swap(ctx, mutable.key, mutable.dst.Version, mutable.src.Data)
		if err == nil {
			mutable.dst = store.Value{Data: mutable.src.Data, Version: version}
			return nil
		}
		if !errors.Is(err, store.ErrUnknown) && !errors.Is(err, store.ErrConflict) {
			return err
		}
		switch now, err := load(ctx, c.dst, mutable.key); {
		case err != nil:
			return err
		case now.Version == mutable.dst.Version: // The swap has not taken effect, so try again.
		case bytes.Equal(now.Data, mutable.src.Data):
			mutable.dst = now
			return nil
		default:
			return fmt.Errorf("%s was %w: stop the server or the other copy that is writing there", mutable.key, store.ErrConflict)
		}
	}
	return err
}

// copyRecords copies the mutable keys other than pointers. Unless CarryDamage is set, it leaves out the name of a
// repository that could not be copied, which would otherwise stand for an empty repository.
func (c *copier) copyRecords(ctx context.Context) error {
	return parallel.Each(ctx, maxRequests, c.records, func(ctx context.Context, m *mutableKey) error {
		if m.damage != nil {
			c.stats.addProblem(m.key, m.damage)
		} else if m.inSource() && !m.kept && (c.CarryDamage || !m.namesUncopiedRepo()) {
			return c.copyMutable(ctx, m)
		}
		return nil
	})
}

func (m *mutableKey) namesUncopiedRepo() bool {
	return m.boundRepo != nil && m.boundRepo.failedEntirely()
}

// decodeBinding decodes the record of a name. It returns nil for any other key, and for an absent value.
func decodeBinding(key string, value store.Value) (*names.Binding, error) {
	if !strings.HasPrefix(key, keys.NamePrefix) || value.Version == store.Absent {
		return nil, nil
	}
	return record.Decode[*names.Binding](key, value.Data)
}

// nameWasReassigned reports whether the source has since moved a name from the destination's repository to another,
// or has only written the same binding again, as a rename back to the name does.
func (m *mutableKey) nameWasReassigned() bool {
	was, _ := decodeBinding(m.key, m.dst) // A record that cannot be read proves nothing.
	now, _ := decodeBinding(m.key, m.src)
	return was != nil && now != nil && (slices.Contains(now.Previous, was.ID) || slices.Equal(now.IDs(), was.IDs()))
}

// storeWithValue is a store as it would be if one mutable key had another value.
type storeWithValue struct {
	store.Store
	key   string
	value store.Value
}

func (s storeWithValue) Load(ctx context.Context, key string, known store.Version) (store.Value, error) {
	if key == s.key {
		return s.value, nil
	}
	return s.Store.Load(ctx, key, known)
}
