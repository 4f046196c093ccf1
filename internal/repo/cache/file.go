package cache

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// rehashAfter limits how long damage can go unnoticed if it does not change a file's metadata. It
// also limits the age of a cached response, which may have been built from a damaged file.
const rehashAfter = time.Hour

// ErrMismatch means that a value does not have the digest in its key.
var ErrMismatch = errors.New("its content does not match its digest")

// File is a cached file, which is not evicted until it is released.
type File struct {
	Path string

	disk  *Disk
	entry *entry
	// stamp and writes are the entry's values at the time of Get.
	stamp  stamp
	writes int
}

// Get returns a verified file of the given size. If the file is missing or damaged, Get calls fill
// to write it.
func (d *Disk) Get(ctx context.Context, key Key, size int64, fill func(io.Writer) error) (*File, error) {
	entry := d.files.Pin(key, d.newEntry(key, size))
	file := &File{Path: entry.path(), disk: d, entry: entry}
	if err := file.verifyOrFill(ctx, fill); err != nil {
		d.files.Unpin(key)
		return nil, err
	}
	return file, nil
}

// Clone returns a second use of the file, which is released separately.
func (f *File) Clone() *File {
	f.disk.files.Pin(f.entry.key, f.entry)
	clone := *f
	return &clone
}

// Intact reports whether the file's metadata is as Get left it.
func (f *File) Intact() bool { return stampOf(f.Path) == f.stamp }

// ContentIntact reports whether a file whose metadata has changed still has the right content, and
// was not rewritten since Get. The file is hashed once for all its users.
func (f *File) ContentIntact(ctx context.Context) bool {
	if f.lock(ctx) != nil {
		return false
	}
	defer f.unlock()
	return f.entry.writes == f.writes && f.entry.verify()
}

// MarkSuspect makes the next Get hash the whole file. Call it after a failure to use the file.
func (f *File) MarkSuspect() { f.entry.checksums.Store(nil) }

func (f *File) lock(ctx context.Context) error { return f.disk.fileLocks.Lock(ctx, f.entry.key) }
func (f *File) unlock()                        { f.disk.fileLocks.Unlock(f.entry.key) }

func (f *File) verifyOrFill(ctx context.Context, fill func(io.Writer) error) (err error) {
	if err := f.lock(ctx); err != nil {
		return err
	}
	defer f.unlock()
	if f.entry.verify() {
		f.disk.hits.Add(1)
	} else {
		f.disk.misses.Add(1)
		err = f.disk.write(f.entry, fill)
	}
	f.stamp = f.entry.stamp
	f.writes = f.entry.writes
	return err
}

// verify reports whether the file has the right content. It hashes the file, unless that was done
// recently and the metadata has not changed.
func (e *entry) verify() bool {
	now := stampOf(e.path())
	if now == e.stamp && e.checksums.Load() != nil && time.Since(e.verified) < rehashAfter {
		return true
	}
	sums := e.rehash()
	e.checksums.Store(sums)
	if sums == nil {
		return false
	}
	e.stamp = now
	e.verified = time.Now()
	return true
}

// stamp is the metadata that changes when anyone writes or replaces a file.
type stamp struct {
	inode             uint64
	size              int64
	modified, changed unix.Timespec
}

// stampOf returns the zero stamp for a file that does not exist.
func stampOf(path string) stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return stamp{}
	}
	return stamp{stat.Ino, stat.Size, stat.Mtim, stat.Ctim}
}

// rehash returns the file's checksums, or nil if it does not have the right content.
func (e *entry) rehash() *checksums {
	file, err := os.Open(e.path())
	if err != nil {
		return nil
	}
	defer file.Close()
	hash, sums := sha256.New(), new(checksums)
	_, err = io.Copy(io.MultiWriter(hash, sums), file)
	if err != nil || [sha256.Size]byte(hash.Sum(nil)) != e.sum {
		return nil
	}
	return sums
}

func (d *Disk) write(entry *entry, fill func(io.Writer) error) error {
	file, err := d.createTemp()
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	hash, sums := sha256.New(), new(checksums)
	w := bufio.NewWriterSize(io.MultiWriter(file, hash, sums), int(min(entry.size, 256<<10)))
	if err := fill(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	sum := [sha256.Size]byte(hash.Sum(nil))
	if !entry.key.Derived && sum != entry.key.Digest {
		return ErrMismatch
	}
	entry.sum = sum
	entry.writes++
	// The file is backdated, so that any later write changes the modification time, however coarse the
	// file system's clock is.
	err = errors.Join(
		os.Chtimes(file.Name(), time.Time{}, time.Now().Add(-time.Minute)),
		os.MkdirAll(d.filesDir(), 0o700),
		os.Rename(file.Name(), entry.path()),
	)
	installed := stampOf(entry.path())
	if err != nil || installed == (stamp{}) {
		return cmp.Or(err, os.ErrNotExist)
	}
	entry.stamp = installed
	entry.verified = time.Now()
	entry.checksums.Store(sums)
	return nil
}
