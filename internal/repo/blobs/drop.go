package blobs

import (
	"slices"

	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// maxRecentDrops is the number of repositories whose last Drop is remembered.
const maxRecentDrops = 1024

// recentDrop records a call of Drop, so that a reader which began earlier, and had no openValue yet, can detect it.
type recentDrop struct {
	number uint64
	match  func(cache.Key) bool
}

// Drop removes every cached copy of the repository's values that match, in time that does not depend
// on what other repositories have cached. If a value is being read or loaded, that goes on, and the
// value is removed again when it has ended. So match may be called after Drop has returned.
func (s *Store) Drop(repo manifest.RepoID, match func(cache.Key) bool) {
	s.mu.Lock()
	s.recentDrops.Put(repo, recentDrop{s.drops.Add(1), match})
	for key, u := range s.openValues[repo] {
		u.dropOnRelease = u.dropOnRelease || match(key)
	}
	s.mu.Unlock()
	s.tables.drop(repo, match)
	s.dropCached(repo, match)
}

func (s *Store) dropCached(repo manifest.RepoID, match func(cache.Key) bool) {
	s.Decoded.dropPacks(repo, match)
	s.memory.DropIn(repo, match)
	s.disk.DropIn(repo, match)
}

// CachedRepos returns the repositories that have anything in the caches that Drop clears. It may repeat one.
func (s *Store) CachedRepos() []manifest.RepoID {
	return slices.Concat(
		s.tables.small.Groups(), s.tables.large.Groups(), s.memory.Groups(), s.disk.Repos(),
		s.Decoded.objects.Groups(), s.Decoded.results.Groups(), s.Decoded.searched.Groups(),
	)
}

// droppedSince reports whether key matches a Drop that came after the given number of others. The
// caller holds Store.mu.
func (s *Store) droppedSince(drops uint64, key cache.Key) bool {
	if s.drops.Load() == drops {
		return false
	}
	last, ok := s.recentDrops.Get(key.Repo)
	return ok && last.number > drops && last.match(key)
}
