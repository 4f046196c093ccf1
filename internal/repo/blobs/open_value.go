package blobs

import (
	"sync/atomic"

	"github.com/refkeeper/refkeeper/internal/repo/cache"
)

// openValue is the state that the readers and the fills of one value share. It exists for as long as any of them may
// add to the caches.
type openValue struct {
	store *Store
	key   cache.Key
	// noTable says that the value's block table has turned out to be of no use.
	noTable atomic.Bool

	// Store.mu guards the fields below.
	users int
	// dropOnRelease says that Drop has matched the value, so its last user removes it from the caches.
	dropOnRelease bool
	// pending has the parts that a fill is loading.
	pending map[uint32]*result
	// file, if it is set, keeps a whole copy of the value in the disk cache.
	file *cache.File
}

// acquire returns the openValue of a key, which the caller must release. drops is the number of calls of Drop
// that came before the caller's work began.
func (s *Store) acquire(key cache.Key, drops uint64) *openValue {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.openValues[key.Repo][key]
	if u == nil {
		u = &openValue{store: s, key: key, pending: map[uint32]*result{}}
		if s.openValues[key.Repo] == nil {
			s.openValues[key.Repo] = map[cache.Key]*openValue{}
		}
		s.openValues[key.Repo][key] = u
	}
	u.users++
	u.dropOnRelease = u.dropOnRelease || s.droppedSince(drops, key)
	return u
}

func (u *openValue) release() {
	if !u.leave() {
		return
	}
	if u.dropOnRelease {
		u.store.dropCached(u.key.Repo, func(key cache.Key) bool { return key.WithPart(wholePart) == u.key })
	}
	if u.file != nil {
		u.file.Release()
	}
}

// leave reports whether the caller was the last user. Nobody else can then reach u.
func (u *openValue) leave() (last bool) {
	s := u.store
	s.mu.Lock()
	defer s.mu.Unlock()
	u.users--
	if u.users > 0 {
		return false
	}
	delete(s.openValues[u.key.Repo], u.key)
	if len(s.openValues[u.key.Repo]) == 0 {
		delete(s.openValues, u.key.Repo)
	}
	return true
}

// isPendingOrInMemory looks at both in one step, since a fill may deliver the part at any time.
func (u *openValue) isPendingOrInMemory(part uint32) bool {
	u.store.mu.Lock()
	defer u.store.mu.Unlock()
	return !u.lacks(part)
}

// hold takes over a whole copy of the value, in place of any other.
func (u *openValue) hold(file *cache.File) {
	u.store.mu.Lock()
	old := u.file
	u.file = file
	u.store.mu.Unlock()
	if old != nil {
		old.Release()
	}
}

// cloneFile returns the copy that u holds, for the caller to release.
func (u *openValue) cloneFile() *cache.File {
	u.store.mu.Lock()
	defer u.store.mu.Unlock()
	return u.file.Clone()
}

// readableFile returns a whole copy whose blocks can be read, or nil if the disk cache has none.
func (u *openValue) readableFile() *cache.File {
	u.store.mu.Lock()
	file := u.file
	u.store.mu.Unlock()
	if file != nil && file.Readable() {
		return file
	}
	found := u.store.disk.Find(u.key)
	if found == nil {
		return nil
	}
	// A fill may have brought a file meanwhile. That one stays, since only it can tell whether it is intact.
	u.store.mu.Lock()
	unused := found
	if u.file == file {
		unused = file
		u.file = found
	}
	file = u.file
	u.store.mu.Unlock()
	if unused != nil {
		unused.Release()
	}
	return file
}
