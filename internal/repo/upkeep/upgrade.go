package upkeep

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// Format reads the version that the store has recorded, and makes this node write that version from now on.
func (u *Upkeep) Format(ctx context.Context) (manifest.Version, error) {
	format, err := census.Format(ctx, u.registry.Store)
	if err == nil && format == 0 {
		err = record.Missing(keys.Format) // No node starts on a new store without writing it.
	}
	u.registry.RaiseVersion(format)
	return format, err
}

// Upgrade raises the store's format to the newest version, and returns the version that it had. It
// converts nothing, but starts to add derived values in the background. It may be repeated.
// It fails if the format's record is damaged.
func (u *Upkeep) Upgrade(ctx context.Context) (before manifest.Version, err error) {
	before, err = u.Format(ctx)
	if err != nil {
		return 0, err
	}
	if err := census.RaiseFormat(ctx, u.registry.Store, manifest.NewestVersion); err != nil {
		return 0, err
	}
	// With a ledger tier, the record should reach the bucket before any manifest of the new version does.
	if err := u.registry.Store.Flush(ctx); err != nil {
		return 0, err
	}
	u.registry.RaiseVersion(manifest.NewestVersion)
	u.start(jobKey{kind: "derive after the upgrade"}, u.deriveEverywhere)
	return before, nil
}

// deriveEverywhere adds the missing derived values of all repositories, one repository at a time. The patrol
// makes up for whatever it leaves undone.
func (u *Upkeep) deriveEverywhere(ctx context.Context) error {
	listing, err := census.Take(ctx, u.registry.Store)
	if err != nil {
		return err
	}
	for _, id := range listing.IDs {
		err := u.heavy.Do(ctx, func() error { return u.derive(ctx, u.registry.Repo(id)) })
		if ctx.Err() != nil {
			return ctx.Err()
		}
		u.logFailure(jobKey{id, deriveJob}, err)
	}
	return nil
}

// noticeUpgrade finds out whether another node has upgraded the store. It leaves damage to the record
// for "repo check" to report.
func (u *Upkeep) noticeUpgrade(ctx context.Context) {
	if u.registry.Version() == manifest.NewestVersion {
		return
	}
	if _, err := u.Format(ctx); !errors.Is(err, store.ErrCorrupt) {
		u.logFailure(jobKey{kind: "read the format"}, err)
	}
}
