// Package cache keeps copies of data on the local disk, up to a size limit. Nothing in it is the
// only copy, and its directory may be deleted or damaged at any time.
//
// A Disk holds whole values as verified files, and parts of values, which their reader verifies. It
// also gives out scratch space such as a Spool. Responses lets
// identical requests share one run of git: a producer writes to a stream, and each request follows
// that stream with a reader.
package cache

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/refkeeper/refkeeper/internal/base/keyed"
	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// Disk is a directory of cached files and scratch space.
type Disk struct {
	dir   string
	limit int64
	lock  *os.File
	// fallback is in the system's temporary directory, and deletes each file once it is released.
	fallback *Disk

	adoption adoption

	hits, misses atomic.Uint64

	// files has an entry for each file, which is pinned while the file is in use.
	files *lru.Grouped[manifest.RepoID, Key, *entry]
	// lingering has one more pin for each large file that was released a moment ago.
	lingering *lru.Cache[Key, lingeringFile]
	// fileLocks has the lock that is held to verify or write a file.
	fileLocks keyed.Lock[Key]
}

// Open uses the first subdirectory of dir that no other process has locked, so several nodes can be
// given the same dir. The limit can be exceeded by files that are in use, and by an earlier
// process's files until those have been counted.
func Open(dir string, limit int64) (*Disk, error) {
	for number := 0; ; number++ {
		disk := newDisk(filepath.Join(dir, fmt.Sprint("refkeeper-", number)), limit)
		err := disk.lockDir()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("open the cache: %w", err)
		}
		disk.fallback = newDisk(filepath.Join(os.TempDir(), "refkeeper-"+rand.Text()), 0)
		_ = os.RemoveAll(disk.scratchDir()) // Whatever cannot be removed only wastes space.
		disk.startAdopting()
		return disk, nil
	}
}

func newDisk(dir string, limit int64) *Disk {
	disk := &Disk{dir: dir, limit: limit, files: lru.NewGrouped(limit, Key.Owner, (*entry).footprint)}
	disk.files.Removed = func(e *entry) { _ = os.RemoveAll(e.path()) } // If that fails, the next process tries again.
	disk.lingering = lru.New[Key, lingeringFile](maxLingering, nil)
	disk.lingering.Removed = disk.stopLingering
	return disk
}

func (d *Disk) lockDir() (err error) {
	d.dir, err = filepath.Abs(d.dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return err
	}
	d.lock, err = os.Open(d.dir)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(d.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return errors.Join(err, d.lock.Close())
	}
	return nil
}

// Stats counts as a miss each file that had to be written.
func (d *Disk) Stats() lru.Stats {
	stats := d.files.Stats()
	stats.Hits = d.hits.Load()
	stats.Misses = d.misses.Load()
	return stats
}

// Drop removes the files whose keys match, each as soon as nobody uses it. It first waits until all
// the files of an earlier process have been found.
func (d *Disk) Drop(match func(Key) bool) {
	d.adoption.running.Wait()
	d.files.Drop(match)
	d.lingering.Drop(match)
}

// DropIn is Drop for the files of one repository. It looks at no others, and does not wait for the
// files of an earlier process: those that match are removed as they are found.
func (d *Disk) DropIn(repo manifest.RepoID, match func(Key) bool) {
	d.adoption.exclude(repo, match)
	d.files.DropIn(repo, match)
	d.lingering.Drop(func(key Key) bool { return key.Repo == repo && match(key) })
	if d.fallback != nil {
		d.fallback.DropIn(repo, match)
	}
}

// Repos returns the repositories that have a file here. It first waits until all the files of an earlier
// process have been found.
func (d *Disk) Repos() []manifest.RepoID {
	d.adoption.running.Wait()
	return d.files.Groups()
}

// HasRoomFor reports whether a file that nobody needs yet is worth writing: it fits in the cache, and
// leaves most of the disk's free space to others, such as an embedded store.
func (d *Disk) HasRoomFor(size int64) bool {
	return size <= d.limit && size <= freeSpace(d.lock)/4
}

// Close unlocks the directory, and leaves the cached files for the next process.
func (d *Disk) Close() error {
	d.adoption.stop()
	d.adoption.running.Wait()
	d.lingering.Drop(func(Key) bool { return true })
	return errors.Join(os.RemoveAll(d.fallback.dir), d.lock.Close())
}

func (d *Disk) filesDir() string   { return filepath.Join(d.dir, "files") }
func (d *Disk) scratchDir() string { return filepath.Join(d.dir, "scratch") }

// TempDir makes a directory, which the caller removes.
func (d *Disk) TempDir() (string, error) {
	if err := os.MkdirAll(d.scratchDir(), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(d.scratchDir(), "")
}

// TempFile opens a file that is already unlinked. So damage to the directory cannot affect it, and
// it disappears when it is closed or the process dies.
func (d *Disk) TempFile() (*os.File, error) {
	file, err := d.createTemp()
	if err == nil {
		_ = os.Remove(file.Name()) // It fails only if the file is gone already.
	}
	return file, err
}

func (d *Disk) createTemp() (*os.File, error) {
	if err := os.MkdirAll(d.scratchDir(), 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(d.scratchDir(), "")
}

// WithEmpty calls use with a temporary cache that starts empty, and deletes each file once it is
// released.
func (d *Disk) WithEmpty(use func(*Disk) error) error {
	empty := newDisk(filepath.Join(d.scratchDir(), rand.Text()), 0)
	empty.fallback = newDisk(filepath.Join(d.fallback.dir, rand.Text()), 0)
	return errors.Join(use(empty), os.RemoveAll(empty.dir), os.RemoveAll(empty.fallback.dir))
}

// WithFallback calls use with d. If that fails because the disk is full or broken, it calls use again
// with a cache in the system's temporary directory. So reads keep working.
func (d *Disk) WithFallback(use func(*Disk) error) error {
	err := use(d)
	if errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError)) || errors.Is(err, fs.ErrNotExist) {
		return use(d.fallback)
	}
	return err
}
