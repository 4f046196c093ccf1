package census

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// Format returns the version of the storage format that a store's nodes write, or zero for a new
// store. It fails with store.ErrCorrupt if the record is damaged, or if there are repositories and
// no record, and with codec.ErrNewer if this program does not know the version.
func Format(ctx context.Context, mutable store.Mutable) (manifest.Version, error) {
	format, err := loadFormat(ctx, mutable)
	if err != nil || format != 0 {
		return format, err
	}
	for _, err := range mutable.Keys(ctx, keys.NamePrefix) {
		if err == nil {
			// Another node may have initialized the store since the first read.
			format, err = loadFormat(ctx, mutable)
		}
		if err == nil && format == 0 {
			err = record.Missing(keys.Format)
		}
		return format, err
	}
	return 0, nil
}

// InitFormat records the newest version in a new store, and returns the store's version. If another
// node has recorded its own first, that stays.
//
// A node records the format before anything else. So a store that has other records is not new: it has
// lost this one before it got a repository. It gets Version1, since older nodes may be using it.
func InitFormat(ctx context.Context, s store.Mutable) (manifest.Version, error) {
	initial := manifest.NewestVersion
	for key, err := range s.Keys(ctx, "") {
		if err != nil {
			return 0, err
		}
		if kind := keys.KindOf(key); kind.Space == keys.Mutable && kind.Copy != keys.CopyNever {
			initial = manifest.Version1
			break
		}
	}
	return record.Update(ctx, checkedFormat{s}, keys.Format, func(format *manifest.Version) bool {
		isNew := *format == 0
		if isNew {
			*format = initial
		}
		return isNew
	})
}

// RaiseFormat makes the store's record of its format say at least the given version. It replaces a
// record that is missing or damaged, and never lowers one that is intact.
func RaiseFormat(ctx context.Context, s store.Mutable, version manifest.Version) error {
	_, err := record.UpdateOrReset(ctx, checkedFormat{s}, keys.Format, func(format *manifest.Version) bool {
		isLower := *format < version
		*format = max(*format, version)
		return isLower
	})
	return err
}

// DecodeFormat reads the stored form of the record of a store's format. It fails as Format does.
func DecodeFormat(data []byte) (manifest.Version, error) {
	format, err := record.Decode[int](keys.Format, data)
	if err != nil {
		return 0, err
	}
	if err := codec.Check("the store has", format, int(manifest.NewestVersion)); err != nil {
		return 0, err
	}
	// Only the first release wrote no checksum, and it wrote only Version1. So a changed digit cannot pass
	// for an upgrade.
	if format < int(manifest.Version1) || format > int(manifest.Version1) && !record.HasChecksum(data) {
		return 0, fmt.Errorf("%w: %s holds %d, which no node wrote", store.ErrCorrupt, keys.Format, format)
	}
	return manifest.Version(format), nil
}

func loadFormat(ctx context.Context, s store.Mutable) (manifest.Version, error) {
	return record.Load[manifest.Version](ctx, checkedFormat{s}, keys.Format)
}

// checkedFormat is a store for reading and updating the format's record. Its Load fails if DecodeFormat does.
type checkedFormat struct{ store.Mutable }

func (s checkedFormat) Load(ctx context.Context, key string, known store.Version) (store.Value, error) {
	value, err := s.Mutable.Load(ctx, key, known)
	if err == nil {
		_, err = DecodeFormat(value.Data)
	}
	return value, err
}
