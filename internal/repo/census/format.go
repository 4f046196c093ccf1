package census

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// Format returns the version of the storage format that a store's nodes write, or zero for a new
// store. It fails with store.ErrCorrupt if the record is damaged, or if there are repositories and
// no record, and with codec.ErrNewer if this program does not know the version.
func Format(ctx context.Context, mutable store.Mutable) (int, error) {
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

// InitFormat records this program's version in a new store. If another node has recorded its own
// first, that stays, and the error is codec.ErrNewer if this program does not know it.
func InitFormat(ctx context.Context, s store.Mutable) error {
	format, err := record.Update(ctx, s, keys.Format, func(format *int) bool {
		isNew := *format == 0
		if isNew {
			*format = int(manifest.NewestVersion)
		}
		return isNew
	})
	if err != nil {
		return err
	}
	return checkFormat(format)
}

func loadFormat(ctx context.Context, s store.Mutable) (int, error) {
	format, err := record.Load[int](ctx, s, keys.Format)
	if err != nil {
		return 0, err
	}
	return format, checkFormat(format)
}

func checkFormat(format int) error {
	return codec.Check("the store has", format, int(manifest.NewestVersion))
}
