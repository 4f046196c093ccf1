package usage

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// list is the prefix of a set of empty keys, one for each name in it.
//
// A key has its name in hexadecimal, with a slash after the owner's and nameEnd at the end. So keys sort as their names
// do, and no part of a key is the start of another part, which would make MinIO return wrong pages.
type list string

const (
	ownerList   list = keys.UsageListPrefix + "owners/"
	emptiedList list = keys.UsageListPrefix + "emptied/"

	nameEnd = "-"
)

// from returns the prefix of the keys of the names that begin with the given text.
func (l list) from(text string) string {
	var parts []string
	for part := range strings.SplitAfterSeq(text, "/") {
		parts = append(parts, hex.EncodeToString([]byte(part)))
	}
	return string(l) + strings.Join(parts, "/")
}

func (l list) key(name string) string { return l.from(name) + nameEnd }

// EmptiedNames returns a page of the names under which an emptied repository keeps values for its forks. It first
// measures those that this node has just emptied, which have left the catalogue and are not in this list yet.
func (m *Meter) EmptiedNames(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	isPending := func(queued *change) bool {
		return queued.emptied && queued.name > after && strings.HasPrefix(queued.name, prefix)
	}
	m.logFailure(ctx, m.measureQueued(ctx, MaxCatchUp, isPending))
	return m.listPage(ctx, emptiedList, prefix, after, limit)
}

// OwnerNames returns a page of the owners that store something.
func (m *Meter) OwnerNames(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	return m.listPage(ctx, ownerList, prefix, after, limit)
}

func (m *Meter) listPage(ctx context.Context, l list, prefix, after string, limit int) (page []string, _ error) {
	listed, err := m.store.ListPage(ctx, l.from(prefix), l.key(after), limit)
	if err != nil {
		return nil, err
	}
	separators := strings.NewReplacer("/", "", nameEnd, "")
	for _, stored := range listed {
		name, err := hex.DecodeString(separators.Replace(strings.TrimPrefix(stored.Key, string(l))))
		if err != nil {
			return nil, fmt.Errorf("%s is not the key of a name: %w", stored.Key, err)
		}
		page = append(page, string(name))
	}
	return page, nil
}

// setListed creates or deletes the key of a list, after the record that decides about it was written. It calls
// isWanted after a deletion, since another node may have changed the record, and found the key still there.
func (m *Meter) setListed(ctx context.Context, key string, wanted bool, isWanted func() (bool, error)) error {
	err := damage.ReadMarker(ctx, m.store, key)
	if err != nil && !damage.Is(err) {
		return err
	}
	exists := !errors.Is(err, store.ErrNotFound)
	if exists == wanted {
		return nil
	}
	if exists {
		if err := m.store.Delete(ctx, key); err != nil {
			return err
		}
		if wanted, err := isWanted(); !wanted || err != nil {
			return err
		}
	}
	return m.store.Create(ctx, key, store.Bytes(nil))
}
