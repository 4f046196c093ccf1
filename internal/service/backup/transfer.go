package backup

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	// At most maxRequests small values and maxLarge large ones, which are those over largeSize, are copied at
	// once. Each has up to spoolMemory bytes in memory.
	maxRequests = 32
	spoolMemory = 1 << 20
	maxLarge    = 4
	largeSize   = 16 << 20

	// anySize is for a manifest, whose link does not give its size.
	anySize = -1
)

// verification says whether a value is read back from the destination at once, or by a later check.
type verification bool

const (
	readBack    verification = true
	verifyLater verification = false
)

// location is where a transfer reads a value.
type location struct {
	store store.Immutable
	key   string
	// wrap is inSource or inDestination.
	wrap func(error) error
}

// withSlot runs work once a slot for a value of that size is free.
func (v *valueCopier) withSlot(ctx context.Context, size int64, work func() error) error {
	slots := v.small
	if size > largeSize {
		slots = v.large
	}
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.Release(1)
	return work()
}

// ensureCopied gives the destination an intact copy of a value. It reads a copy that an earlier run left, and
// replaces that if it does not match its digest.
func (v *valueCopier) ensureCopied(ctx context.Context, entry store.Entry, verify verification) error {
	stored, present := v.find(entry.Key)
	digest, hasDigest := lfs.DigestOf(entry.Key)
	if stored.verified || present && !hasDigest {
		return nil
	}
	return v.withSlot(ctx, entry.Size, func() error {
		if present {
			if err := v.verifyInDestination(ctx, entry.Key, digest); !isDamage(err) {
				return err
			}
		}
		return v.transfer(ctx, location{v.src, entry.Key, inSource}, entry, present, verify)
	})
}

// verifyInDestination reads a value from the destination, and checks its digest.
func (v *valueCopier) verifyInDestination(ctx context.Context, key string, want manifest.Digest) error {
	digest, size, err := store.ReadTo(ctx, v.dst, key, &v.stats.verified)
	if err == nil && digest != want {
		err = blobs.Damaged(key, cache.ErrMismatch)
	}
	if err == nil {
		v.remember(key, storedValue{size, true})
	}
	return inDestination(err)
}

// transfer copies one value into the destination. It reads and verifies the whole value before it writes.
func (v *valueCopier) transfer(ctx context.Context, from location, entry store.Entry, replace bool, verify verification) error {
	spool := v.scratch.Spool(spoolMemory)
	defer spool.Close()
	digest, size, err := store.ReadTo(ctx, from.store, from.key, io.MultiWriter(scratchWriter{spool}, &v.stats.fetched))
	if errors.Is(err, errScratch) {
		return err
	}
	if err != nil {
		return from.wrap(err)
	}
	want, hasDigest := lfs.DigestOf(from.key)
	wrongDigest := hasDigest && digest != want
	wrongSize := entry.Size != anySize && size != entry.Size
	if wrongDigest || wrongSize {
		return from.wrap(blobs.Damaged(from.key, cache.ErrMismatch))
	}
	content, err := spool.Content()
	if err != nil {
		return fmt.Errorf("%w: %w", errScratch, err)
	}
	if err := v.put(ctx, entry.Key, content, replace); err != nil {
		return inDestination(err)
	}
	if verify == readBack {
		return v.verifyInDestination(ctx, entry.Key, digest)
	}
	v.remember(entry.Key, storedValue{size, true})
	return nil
}

func (v *valueCopier) put(ctx context.Context, key string, content *io.SectionReader, replace bool) error {
	if replace {
		if err := v.dst.Delete(ctx, key); err != nil {
			return err
		}
	}
	if err := v.dst.Create(ctx, key, content); err != nil {
		return err
	}
	v.stats.values.Add(1)
	v.stats.bytes.Add(content.Size())
	return nil
}

var errScratch = errors.New("cannot keep a value in the cache directory")

// scratchWriter wraps its errors in errScratch, so that neither store is blamed for them.
type scratchWriter struct{ *cache.Spool }

func (s scratchWriter) Write(p []byte) (int, error) {
	n, err := s.Spool.Write(p)
	if err != nil {
		err = fmt.Errorf("%w: %w", errScratch, err)
	}
	return n, err
}

// copyOnRead is a view of the destination that copies each value from the source when it is first opened.
type copyOnRead struct {
	store.Immutable
	values *valueCopier
}

func (c copyOnRead) Open(ctx context.Context, key string, part store.Range) (io.ReadCloser, error) {
	if err := c.values.ensureCopied(ctx, store.Entry{Key: key, Size: anySize}, verifyLater); err != nil {
		return nil, err
	}
	return c.Immutable.Open(ctx, key, part)
}
