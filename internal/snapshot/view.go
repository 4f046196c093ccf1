package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"slices"
	"sync"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/cache"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/reftable"
)

// viewTries is how often a view is made when the cache keeps losing it.
const viewTries = 3

// WithView calls use on a view that holds the snapshot's packs, in order, and the
// given refs, which may be nil. If use fails and the cache was damaged meanwhile,
// it is called again on a new view.
func (s *Snapshot) WithView(ctx context.Context, refs iter.Seq[reftable.Ref], use func(*stock.View) error) (err error) {
	indexes, err := s.blobs.Indexes(ctx, s.Format, s.Packs)
	if err != nil {
		return err
	}
	for range viewTries {
		v := &view{snapshot: s, indexes: indexes}
		if err = s.blobs.Disk().OrSpare(func(disk *cache.Disk) error { return v.build(ctx, disk, refs) }); err == nil {
			err = use(v.View)
		}
		lost := err != nil && ctx.Err() == nil && (errors.Is(err, fs.ErrNotExist) || !v.intact())
		if errors.As(err, new(*stock.Failure)) {
			v.doubt()
		}
		v.remove()
		if !lost {
			break
		}
	}
	return err
}

// view is a stock.View and the cached files that it links to.
type view struct {
	*stock.View
	snapshot *Snapshot
	indexes  []*pack.Index
	dir      string

	mu    sync.Mutex
	files []*cache.File
}

func (v *view) build(ctx context.Context, disk *cache.Disk, refs iter.Seq[reftable.Ref]) (err error) {
	v.remove()
	paths := make([]stock.PackFiles, len(v.indexes))
	err = blobs.Each(ctx, positions(len(paths)), func(ctx context.Context, i int) (err error) {
		paths[i], err = v.fetch(ctx, disk, v.snapshot.Packs[i], v.indexes[i])
		return err
	})
	if err != nil {
		return err
	}
	if v.dir, err = disk.TempDir(); err != nil {
		return err
	}
	if v.View, err = stock.NewView(v.dir, v.snapshot.Format); err != nil {
		return err
	}
	// Git uses one bitmap and warns of any other, as a restore may have brought back.
	first := slices.IndexFunc(paths, func(p stock.PackFiles) bool { return p.Bitmap != "" })
	for i, files := range paths {
		if i != first {
			files.Bitmap = ""
		}
		if err := v.AddPack(files); err != nil {
			return err
		}
	}
	if refs != nil {
		if err := v.SetRefs(refs); err != nil {
			return err
		}
	}
	return v.Seal()
}

func (v *view) fetch(ctx context.Context, disk *cache.Disk, p manifest.Pack, index *pack.Index) (paths stock.PackFiles, err error) {
	store := v.snapshot.blobs
	if paths.Data, err = v.hold(store.File(ctx, disk, manifest.Value{Kind: manifest.KindPack, Blob: p.Data})); err != nil {
		return paths, err
	}
	if paths.Index, err = v.hold(blobs.IndexFile(ctx, disk, p.Index, index)); err != nil || p.Bitmap == (manifest.Blob{}) {
		return paths, err
	}
	paths.Bitmap, err = v.hold(store.File(ctx, disk, manifest.Value{Kind: manifest.KindBitmap, Blob: p.Bitmap}))
	return paths, err
}

func (v *view) hold(file *cache.File, err error) (path string, _ error) {
	if err != nil {
		return "", err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.files = append(v.files, file)
	return file.Path, nil
}

func (v *view) intact() bool {
	return (v.View == nil || v.Intact()) && !slices.ContainsFunc(v.files, func(f *cache.File) bool { return !f.Intact() })
}

// doubt is for damage that left no trace, which may be why git failed.
func (v *view) doubt() {
	for _, file := range v.files {
		file.Doubt()
	}
}

func (v *view) remove() {
	if v.dir != "" {
		_ = os.RemoveAll(v.dir) // The next start clears the scratch space.
	}
	for _, file := range v.files {
		file.Release()
	}
	v.View, v.dir, v.files = nil, "", nil
}
