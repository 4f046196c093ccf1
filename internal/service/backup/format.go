package backup

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// copyFormat raises the destination's format to the source's, and never lowers it. It runs first, so that a server
// that is too old for the copied values refuses the destination.
//
// If the source's record is damaged, the destination starts at Version1, and the manifests that are copied raise it.
func (c *copier) copyFormat(ctx context.Context) error {
	mutable := &mutableKey{key: keys.Format}
	if err := c.readBoth(ctx, mutable); err != nil {
		return err
	}
	// Go by the bytes that would be copied, since the source may be upgraded at any moment.
	srcFormat, err := census.DecodeFormat(mutable.src.Data)
	if !mutable.inSource() {
		err = record.Missing(mutable.key)
	}
	if errors.Is(err, store.ErrCorrupt) {
		c.stats.addProblem(mutable.key, inSource(err))
		return c.raiseFormat(ctx, manifest.Version1)
	}
	if err != nil {
		return inSource(err)
	}
	c.dstFormat, err = census.Format(ctx, c.dst)
	if err != nil && !errors.Is(err, store.ErrCorrupt) || srcFormat <= c.dstFormat {
		return inDestination(err)
	}
	c.dstFormat = srcFormat
	return inDestination(c.swap(ctx, mutable))
}

// raiseFormat makes sure that the destination's format allows a manifest of the given version. Such a manifest can be
// newer than the format that was copied if the source's record is damaged, or was upgraded during the copy.
func (c *copier) raiseFormat(ctx context.Context, version manifest.Version) error {
	c.formatMu.Lock()
	defer c.formatMu.Unlock()
	if version <= c.dstFormat {
		return nil
	}
	if err := census.RaiseFormat(ctx, c.dst, version); err != nil {
		return inDestination(err)
	}
	c.dstFormat = version
	return nil
}

// followUpgrade raises the destination's format if the source was upgraded during the copy. The values that were
// copied without a repository may then include newer manifests.
func (c *copier) followUpgrade(ctx context.Context) error {
	if c.dstFormat == manifest.NewestVersion {
		return nil
	}
	format, err := census.Format(ctx, c.src)
	if err != nil && !errors.Is(err, store.ErrCorrupt) {
		return inSource(err)
	}
	return c.raiseFormat(ctx, format)
}
