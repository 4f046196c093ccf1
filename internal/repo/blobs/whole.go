package blobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/blocktable"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// maxFileRepairs is how often one read has a whole copy verified or written again before it gives up.
const maxFileRepairs = 3

var errCacheKeepsFailing = fmt.Errorf("%w: the server's cache keeps being damaged: try again", store.ErrUnavailable)

// small returns all of a small value.
func (v *value) small(ctx context.Context) ([]byte, error) {
	if data, ok := v.store.memory.Use(v.key); ok {
		return data, nil
	}
	u := v.acquire()
	defer u.release()
	loaded, err := u.await(ctx, wholePart, v.loadSmall)
	if err != nil {
		return nil, err
	}
	return loaded.data, nil
}

// loadSmall loads a small value into memory.
func (v *value) loadSmall(ctx context.Context, f *fill) error {
	var data []byte
	err := v.storedOrDerived(func() error {
		return f.withSlot(ctx, func() (err error) {
			data, err = v.store.read(ctx, v.stored.Key(), v.stored.Digest, v.size, v.size)
			return err
		})
	}, func() error {
		derived := bytes.NewBuffer(make([]byte, 0, v.size))
		err := v.derive(ctx, derived)
		data = derived.Bytes()
		return err
	})
	if err == nil {
		f.deliver(data, nil)
	}
	return err
}

// loadFile has the disk cache verify or write its copy of a large value, and holds on to that.
func (v *value) loadFile(ctx context.Context, f *fill) error {
	var file *cache.File
	err := v.storedOrDerived(func() (err error) {
		file, err = v.getFile(ctx, func(w io.Writer) error {
			return v.store.limits.downloads.with(ctx, func() error { return v.store.download(ctx, v.stored.Key(), v.size, w) })
		})
		return err
	}, func() (err error) {
		file, err = v.getFile(ctx, func(w io.Writer) error { return v.derive(ctx, w) })
		return err
	})
	if err == nil {
		f.open.hold(file)
	}
	return err
}

// storedOrDerived calls fromStore, and then derive if the value can be derived and the store has no
// sound copy.
func (v *value) storedOrDerived(fromStore, derive func() error) error {
	if v.key.Derived {
		return derive()
	}
	err := fromStore()
	if damage.Is(err) && v.canDerive() {
		return derive()
	}
	return err
}

func (v *value) getFile(ctx context.Context, write func(io.Writer) error) (file *cache.File, err error) {
	err = v.store.disk.WithFallback(func(disk *cache.Disk) (err error) {
		file, err = disk.Get(ctx, v.key, v.size, write)
		return err
	})
	if errors.Is(err, cache.ErrMismatch) && !damage.Is(err) {
		err = Damaged(v.stored.Key(), err)
	}
	return file, err
}

// file returns the value as a verified file, which the caller must release.
func (v *value) file(ctx context.Context) (*cache.File, error) {
	u := v.acquire()
	defer u.release()
	if v.isSmall() {
		return v.smallFile(ctx)
	}
	if _, err := u.await(ctx, wholePart, v.loadFile); err != nil {
		return nil, err
	}
	return u.cloneFile(), nil
}

func (v *value) smallFile(ctx context.Context) (*cache.File, error) {
	return v.getFile(ctx, func(w io.Writer) error {
		if v.key.Derived {
			return v.derive(ctx, w)
		}
		data, err := v.small(ctx)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
}

// readableFile returns a whole copy of a large value, which u holds. It loads one if need be.
func (v *value) readableFile(ctx context.Context, u *openValue) (*cache.File, error) {
	for range maxFileRepairs {
		if file := u.readableFile(); file != nil {
			return file, nil
		}
		if _, err := u.await(ctx, wholePart, v.loadFile); err != nil {
			return nil, err
		}
	}
	return nil, errCacheKeepsFailing
}

// blockFromWhole returns a block of a large value from a whole copy, and keeps it in memory.
func (v *value) blockFromWhole(ctx context.Context, u *openValue, block int64) ([]byte, error) {
	for range maxFileRepairs {
		file, err := v.readableFile(ctx, u)
		if err != nil {
			return nil, err
		}
		if data, ok := v.blockFromFile(file, block); ok {
			return data, nil
		}
	}
	return nil, errCacheKeepsFailing
}

func (v *value) blockFromFile(file *cache.File, block int64) ([]byte, bool) {
	data, ok := file.ReadBlock(block)
	if ok {
		v.store.keep(v.key.WithPart(partOf(block)), data)
	}
	return data, ok
}

// whole returns all of a value, in memory.
func (v *value) whole(ctx context.Context) ([]byte, error) {
	if v.isSmall() {
		return v.small(ctx)
	}
	u := v.acquire()
	defer u.release()
	data := make([]byte, v.size)
	_, err := wholeReader{ctx, v, u}.ReadAt(data, 0)
	return data, err
}

// wholeReader reads a large value through a whole copy of it. It is safe for concurrent use.
type wholeReader struct {
	ctx   context.Context
	value *value
	open  *openValue
}

func (r wholeReader) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= r.value.size {
			return n, io.EOF
		}
		block := at / blocktable.BlockSize
		data, ok := r.value.store.memory.Get(r.value.key.WithPart(partOf(block)))
		if !ok {
			data, err = r.value.blockFromWhole(r.ctx, r.open, block)
		}
		if err != nil {
			return n, err
		}
		n += copy(p[n:], data[at%blocktable.BlockSize:])
	}
	return n, nil
}
