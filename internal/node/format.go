package node

import (
	"context"
	"errors"
	"log/slog"

	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// checkFormat returns the version that the node is to write. It fails if the store's format is newer than this
// program's, and records the format in a new store.
// A node never raises the format by itself, so that old and new releases can run side by side.
//
// If the record is damaged the node starts anyway, so that the store can be repaired. That is safe, because
// every stored value carries its own version, and a newer one is refused. The node then writes Version1, until
// it reads a manifest which shows that the store was upgraded.
func checkFormat(ctx context.Context, s store.Store, log *slog.Logger) (manifest.Version, error) {
	format, err := census.Format(ctx, s)
	if err == nil && format == 0 {
		format, err = initStore(ctx, s)
	}
	if errors.Is(err, store.ErrCorrupt) {
		log.Error("the record of the store's format is damaged", "error", damage.Advise(err, ""))
		return manifest.Version1, nil
	}
	return format, err
}

// initStore records the format of a store that has no repositories, and so lacks nothing in its catalogue.
func initStore(ctx context.Context, s store.Store) (manifest.Version, error) {
	format, err := census.InitFormat(ctx, s)
	if err != nil || format < manifest.Version2 {
		return format, err
	}
	return format, catalogue.MarkComplete(ctx, s)
}
