package blobs

import (
	"bytes"
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/repo/format/blocktable"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// firstTableRead is how much of a block table is read with its head. That is all of the table for
// values of up to about 500 MiB.
const firstTableRead = 256 << 10

// In the caches, a block table's head is its first part, and its pages follow.
const (
	headPart      = 1
	firstPagePart = 2
)

// errNoTable means that a block cannot be verified by itself, so its value must be read whole.
var errNoTable = errors.New("the value has no usable block table")

// table reads a stored block table. Its requests take no slot, since each is made for a fill that has
// one.
type table struct {
	manifest.BlockTable
	open *openValue
	// head is set once it has been loaded.
	head *blocktable.Head
}

// openTable begins to load the head of the value's table. The caller must release the table's openValue.
func (v *value) openTable(ctx context.Context) *table {
	t := &table{BlockTable: v.listed.Blocks, open: v.store.acquire(keyOf(v.listed.Blocks.Table), v.drops)}
	t.open.prefetch(ctx, headPart, headPart+1, t.loadHead)
	return t
}

// digest returns the digest of a block of a value.
func (t *table) digest(ctx context.Context, value manifest.Blob, block int64) (manifest.Digest, error) {
	digest, err := t.lookUp(ctx, value, block)
	if damage.Is(err) || errors.Is(err, codec.ErrNewer) {
		err = errNoTable
	}
	return digest, err
}

func (t *table) lookUp(ctx context.Context, value manifest.Blob, block int64) (none manifest.Digest, err error) {
	if t.head == nil {
		loaded, err := t.open.await(ctx, headPart, t.loadHead)
		if err != nil {
			return none, err
		}
		head, err := blocktable.ParseHead(loaded.data, t.BlockTable)
		if err != nil {
			return none, t.damaged(err)
		}
		t.head = &head
	}
	place, ok := t.head.Find(value, block)
	if !ok {
		return none, errNoTable
	}
	page, err := t.open.await(ctx, firstPagePart+uint32(place.Page), t.loadPage)
	if err != nil {
		return none, err
	}
	return place.DigestIn(page.data), nil
}

// loadHead also keeps the pages that arrive in the same response.
func (t *table) loadHead(ctx context.Context, f *fill) error {
	s := t.open.store
	maxSize := blocktable.MaxHeadSize(t.Table.Size)
	cached := s.disk.ReadUnverified(t.open.key.WithPart(headPart), 0, maxSize)
	if head, err := blocktable.ParseHead(cached, t.BlockTable); err == nil {
		f.deliver(bytes.Clone(head.Bytes()), nil)
		return nil
	}
	prefix, err := t.download(ctx, 0, min(t.Table.Size, max(maxSize, firstTableRead)))
	if err != nil {
		return err
	}
	head, err := s.keepTable(t.BlockTable, prefix)
	if err != nil {
		return t.damaged(err)
	}
	f.deliver(bytes.Clone(head.Bytes()), nil)
	return nil
}

// keepTable puts the head of a table on the disk, and each sound page that prefix holds both there and
// in memory.
func (s *Store) keepTable(name manifest.BlockTable, prefix []byte) (blocktable.Head, error) {
	head, err := blocktable.ParseHead(prefix, name)
	if err != nil {
		return head, err
	}
	s.disk.PutPart(keyOf(name.Table).WithPart(headPart), head.Bytes())
	for page := range head.Pages() {
		offset, size := head.PageRange(page)
		if offset+size > int64(len(prefix)) {
			break
		}
		if data := prefix[offset : offset+size]; head.CheckPage(page, data) == nil {
			key := keyOf(name.Table).WithPart(firstPagePart + uint32(page))
			s.memory.Put(key, bytes.Clone(data))
			s.disk.PutPart(key, data)
		}
	}
	return head, nil
}

func (t *table) loadPage(ctx context.Context, f *fill) error {
	disk, key, page := t.open.store.disk, t.open.key.WithPart(f.first), int(f.first-firstPagePart)
	offset, size := t.head.PageRange(page)
	if cached := disk.ReadUnverified(key, 0, size); t.head.CheckPage(page, cached) == nil {
		f.deliver(cached, nil)
		return nil
	}
	data, err := t.download(ctx, offset, size)
	if err != nil {
		return err
	}
	if err := t.head.CheckPage(page, data); err != nil {
		return t.damaged(err)
	}
	f.deliver(data, nil)
	disk.PutPart(key, data)
	return nil
}

func (t *table) download(ctx context.Context, offset, size int64) ([]byte, error) {
	body, err := t.open.store.open(ctx, t.stored(), offset, size)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return body.next(size)
}

func (t *table) stored() manifest.Value {
	return manifest.Value{Kind: manifest.KindBlocks, Blob: t.Table}
}
func (t *table) damaged(err error) error { return Damaged(t.stored().Key(), err) }
