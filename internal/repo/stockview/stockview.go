// Package stockview lays out a snapshot as a directory that stock git can run in. The
// directory links to the cache's copies of the snapshot's packs, or has one pack of only those
// objects that git needs. It lasts for one use.
package stockview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"sync"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// maxAttempts is how many views are built for one use, if the cache keeps damaging them.
const maxAttempts = 3

// errCacheDamaged means that the view changed while git ran, so git's output cannot be trusted.
var errCacheDamaged = fmt.Errorf("%w: the server's cache was damaged meanwhile: try again", store.ErrUnavailable)

// With calls use on a view that holds the snapshot's packs, in order, and the given refs, which may
// be nil.
//
// If the cache was damaged meanwhile, use is called again on a new view, even if it succeeded,
// because git does not verify an index or a list of refs. So the caller may rely on the results of
// use only once With has returned nil.
func With(ctx context.Context, s *snapshot.Snapshot, refs iter.Seq[object.Ref], use func(*stock.View) error) error {
	return WithRetryIf(ctx, s, refs, func() bool { return true }, use)
}

// WithRetryIf is like With, but calls use again only if repeatable returns true. It is for a use that
// cannot always be repeated, such as one that sends its output to a client.
func WithRetryIf(ctx context.Context, s *snapshot.Snapshot, refs iter.Seq[object.Ref], repeatable func() bool, use func(*stock.View) error) error {
	return with(ctx, s, func(v *view) error { return v.build(ctx, refs) }, repeatable, use)
}

// WithPack is like WithRetryIf, for a view without refs whose only objects are those that write puts into a
// pack. It downloads none of the snapshot's packs, and may call write more than once.
func WithPack(ctx context.Context, s *snapshot.Snapshot, write stock.PackWriter, repeatable func() bool, use func(*stock.View) error) error {
	build := func(v *view) error {
		return s.Blobs().Disk().WithFallback(func(disk *cache.Disk) error {
			if err := v.layOut(disk, nil, nil); err != nil {
				return err
			}
			return v.WritePack(write)
		})
	}
	return with(ctx, s, build, repeatable, use)
}

func with(ctx context.Context, s *snapshot.Snapshot, build func(*view) error, repeatable func() bool, use func(*stock.View) error) (err error) {
	for range maxAttempts {
		v := &view{snapshot: s}
		err = build(v)
		if err == nil {
			err = use(v.View)
		}
		if errors.As(err, new(*stock.Failure)) {
			v.markSuspect()
		}
		damaged := ctx.Err() != nil || errors.Is(err, fs.ErrNotExist) || !v.intact(ctx)
		if damaged {
			err = cmp.Or(err, ctx.Err(), errCacheDamaged)
		}
		v.remove()
		if !damaged || ctx.Err() != nil || !repeatable() {
			break
		}
	}
	return err
}

// view is a stock.View and the cached files that it links to.
type view struct {
	*stock.View
	snapshot   *snapshot.Snapshot
	dir        string
	isPackData map[string]bool // By path.

	mu    sync.Mutex
	files []*cache.File
}

// build gets the data and the index of each pack into the cache, and lays out the directory.
func (v *view) build(ctx context.Context, refs iter.Seq[object.Ref]) error {
	s := v.snapshot
	paths := make([]stock.PackFiles, len(s.Packs))
	err := parallel.Range(ctx, store.Parallel, 2*len(paths), func(ctx context.Context, task int) (err error) {
		i := task / 2
		if task%2 == 0 {
			paths[i].Data, err = v.keepFile(s.Blobs().PackFile(ctx, s.Packs[i]))
		} else {
			paths[i].Index, err = v.keepFile(s.Blobs().GitIndexFile(ctx, s.Format, s.Packs[i]))
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.Blobs().Disk().WithFallback(func(disk *cache.Disk) error { return v.layOut(disk, paths, refs) })
}

func (v *view) layOut(disk *cache.Disk, paths []stock.PackFiles, refs iter.Seq[object.Ref]) (err error) {
	v.removeDir()
	if v.dir, err = disk.TempDir(); err != nil {
		return err
	}
	if v.View, err = stock.NewView(v.dir, v.snapshot.Format); err != nil {
		return err
	}
	v.isPackData = map[string]bool{}
	for _, files := range paths {
		v.isPackData[files.Data] = true
		if err := v.AddPack(files); err != nil {
			return err
		}
	}
	if refs == nil {
		return nil
	}
	return v.SetRefs(refs)
}

// keepFile takes the results of a call that returns a cached file, and holds the file until remove.
func (v *view) keepFile(file *cache.File, err error) (path string, _ error) {
	if err != nil {
		return "", err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.files = append(v.files, file)
	return file.Path, nil
}

// intact reports whether all files of the view are unchanged. A pack may have a new modification
// time, because git touches a pack instead of writing one of its objects again.
func (v *view) intact(ctx context.Context) bool {
	for _, f := range v.files {
		unchanged := f.Intact() || v.isPackData[f.Path] && f.ContentIntact(ctx)
		if !unchanged {
			return false
		}
	}
	return v.View == nil || v.Intact()
}

// markSuspect has the cached files verified before their next use. Git may have failed because of
// corruption that intact cannot detect.
func (v *view) markSuspect() {
	for _, file := range v.files {
		file.MarkSuspect()
	}
}

func (v *view) remove() {
	v.removeDir()
	for _, file := range v.files {
		file.Release()
	}
}

func (v *view) removeDir() {
	if v.dir != "" {
		_ = os.RemoveAll(v.dir) // The next start clears the scratch space.
	}
	v.View = nil
	v.dir = ""
}
