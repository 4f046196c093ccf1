package cache

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// adoptBatch bounds how much of the directory's listing is in memory.
const adoptBatch = 1024

// adoption is the state of the search for an earlier process's files.
type adoption struct {
	running sync.WaitGroup
	stop    func()

	mu sync.Mutex
	// dropped has what DropIn was called with during the search. It is nil at any other time.
	dropped map[manifest.RepoID][]func(Key) bool
}

func (d *Disk) startAdopting() {
	ctx, cancel := context.WithCancel(context.Background())
	a := &d.adoption
	a.stop = cancel
	a.dropped = map[manifest.RepoID][]func(Key) bool{}
	a.running.Go(func() {
		d.adopt(ctx)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.dropped = nil
	})
}

// exclude has the files that match deleted, if the search has yet to find them.
func (a *adoption) exclude(repo manifest.RepoID, match func(Key) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.dropped != nil {
		a.dropped[repo] = append(a.dropped[repo], match)
	}
}

// adopt registers the files that an earlier process left, so that they count toward the size limit
// and can be evicted. There may be millions, so it runs in the background. Get does not wait for
// it, since Get finds a file by its name and verifies it anyway.
func (d *Disk) adopt(ctx context.Context) {
	dir, err := os.Open(d.filesDir())
	if err != nil {
		return // An unreadable cache is an empty one.
	}
	defer dir.Close()
	for err == nil && ctx.Err() == nil {
		var files []fs.DirEntry
		files, err = dir.ReadDir(adoptBatch)
		for _, file := range files {
			d.adoptFile(ctx, file)
		}
	}
}

func (d *Disk) adoptFile(ctx context.Context, file fs.DirEntry) {
	path := filepath.Join(d.filesDir(), file.Name())
	key, ok := parseKey(file.Name())
	if !ok {
		_ = os.RemoveAll(path)
		return
	}
	// Only the process that made a derived file knows its checksum, so older derived files are
	// deleted.
	if info, err := file.Info(); err == nil && !key.Derived && d.register(key, info.Size()) {
		return
	}
	if d.fileLocks.Lock(ctx, key) != nil {
		return
	}
	defer d.fileLocks.Unlock(key)
	if _, inUse := d.files.Get(key); !inUse {
		_ = os.RemoveAll(path)
	}
}

// register counts a file that was found, unless it has been dropped.
func (d *Disk) register(key Key, size int64) (ok bool) {
	d.adoption.mu.Lock()
	defer d.adoption.mu.Unlock()
	if slices.ContainsFunc(d.adoption.dropped[key.Repo], func(match func(Key) bool) bool { return match(key) }) {
		return false
	}
	d.files.PutOldest(key, d.newEntry(key, size))
	return true
}
