package blobs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/repo/format/blocktable"
)

// hasTable reports whether the blocks of a large value can be read and verified one by one, as far as
// is known.
func (v *value) hasTable(u *openValue) bool {
	return !v.listed.Blocks.Table.IsZero() && !v.stored.IsZero() && !u.noTable.Load()
}

// onDisk guesses whether a block can be read without a request.
func (v *value) onDisk(block int64) bool {
	return v.store.disk.Has(v.key.WithPart(partOf(block))) || v.store.disk.Has(v.key)
}

// loadBlocks reads a fill's blocks from the disk for as long as it finds sound ones, and the rest in
// one request. The block table is loaded meanwhile.
func (v *value) loadBlocks(ctx context.Context, f *fill) error {
	err := f.withSlot(ctx, func() error {
		if f.open.noTable.Load() {
			return errNoTable
		}
		table := v.openTable(ctx)
		defer table.open.release()
		if err := v.readCachedBlocks(ctx, f, table); err != nil || f.remaining() == 0 {
			return err
		}
		return v.downloadBlocks(ctx, f, table)
	})
	if errors.Is(err, errNoTable) {
		f.open.noTable.Store(true)
	}
	return err
}

func (v *value) readCachedBlocks(ctx context.Context, f *fill, table *table) error {
	for f.remaining() > 0 {
		data, err := v.readCachedBlock(ctx, table, blockOf(f.nextPart()))
		if data == nil {
			return err
		}
		f.deliver(data, nil)
	}
	return nil
}

// readCachedBlock looks in the block's own file, and then in that of the whole value, which an earlier
// process may have left. It returns nil if neither has a sound copy.
func (v *value) readCachedBlock(ctx context.Context, table *table, block int64) ([]byte, error) {
	for _, place := range []struct {
		part   uint32
		offset int64
	}{{partOf(block), 0}, {wholePart, block * blocktable.BlockSize}} {
		data := v.store.disk.ReadUnverified(v.key.WithPart(place.part), place.offset, v.blockSize(block))
		if data == nil {
			continue
		}
		sound, err := v.isSound(ctx, table, block, data)
		if err != nil {
			return nil, err
		}
		if sound {
			return data, nil
		}
	}
	return nil, nil
}

// downloadBlocks delivers each block as it arrives. It writes them to the disk afterwards, so that no
// reader waits for that.
func (v *value) downloadBlocks(ctx context.Context, f *fill, table *table) error {
	offset := blockOf(f.nextPart()) * blocktable.BlockSize
	body, err := v.store.open(ctx, v.stored, offset, min(int64(f.remaining())*blocktable.BlockSize, v.size-offset))
	if err != nil {
		return err
	}
	defer v.writeDownloaded(f)
	defer body.Close()
	for f.remaining() > 0 {
		block := blockOf(f.nextPart())
		data, err := body.next(v.blockSize(block))
		if err != nil {
			return err
		}
		sound, err := v.isSound(ctx, table, block, data)
		if err != nil {
			return err
		}
		if !sound {
			f.deliver(nil, Damaged(body.key, fmt.Errorf("its block %d does not match its digest", block)))
			continue
		}
		f.results[f.delivered].downloaded = true
		f.deliver(data, nil)
	}
	return nil
}

func (v *value) writeDownloaded(f *fill) {
	for i, r := range f.results {
		if r.downloaded {
			v.store.disk.PutPart(v.key.WithPart(f.first+uint32(i)), r.data)
		}
	}
}

// isSound reports whether data has the digest that the table has for the block.
func (v *value) isSound(ctx context.Context, table *table, block int64, data []byte) (bool, error) {
	digest, err := table.digest(ctx, v.stored.Blob, block)
	return err == nil && sha256.Sum256(data) == digest, err
}
