package salvage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

// repository is what the keys say about one id.
type repository struct {
	id manifest.RepoID
	// name is what the report calls it.
	name string
	// nameKeys are the keys of the names that are bound to it, which include its former names.
	nameKeys []string
	// maxSeq is the highest number of a stored manifest.
	maxSeq uint64
	// hasOldLFS is set if the repository has LFS objects or locks that were written before a gap.
	hasOldLFS bool
}

func (s *Source) repository(id manifest.RepoID) *repository {
	if s.repos[id] == nil {
		s.repos[id] = &repository{id: id}
	}
	return s.repos[id]
}

func (s *Source) findRepositories(ctx context.Context) error {
	for entry, err := range s.List(ctx, keys.RepoPrefix) {
		if err != nil {
			return err
		}
		if id, ok := manifest.RepoOf(entry.Key); ok {
			s.addValue(s.repository(id), entry.Key)
		}
	}
	for key := range s.keys {
		if id, ok := manifest.RepoOf(key); ok {
			repo := s.repository(id)
			isLock := key != id.PointerKey() && keys.KindOf(key).Copy == keys.CopyWithRepository
			repo.hasOldLFS = repo.hasOldLFS || isLock && !s.MutableIsCurrent(key)
		} else if err := s.addName(ctx, key); err != nil {
			return err
		}
	}
	for _, repo := range s.repos {
		if repo.name == "" {
			repo.name = s.nameFromManifests(ctx, repo.id)
		}
	}
	return ctx.Err()
}

// nameFromManifests finds a name for the report. It adds the id, since the name may belong to another repository by now.
func (s *Source) nameFromManifests(ctx context.Context, id manifest.RepoID) string {
	for entry := range s.List(ctx, id.ManifestPrefix()) {
		if m := s.readManifest(ctx, entry.Key); m != nil && m.Name != "" {
			return fmt.Sprintf("%s (%s)", m.Name, id)
		}
	}
	return id.String()
}

func (s *Source) addValue(repo *repository, key string) {
	if link, isManifest := manifest.ParseLink(key); isManifest {
		repo.maxSeq = max(repo.maxSeq, link.Seq)
	}
	if _, isLFS := lfs.ParseKey(key); isLFS && !s.ImmutableIsCurrent(key) {
		repo.hasOldLFS = true
	}
}

// addName records which repository a name is bound to. It ignores keys that are not names, and damaged names,
// which the copy reports.
func (s *Source) addName(ctx context.Context, key string) error {
	name, isName := strings.CutPrefix(key, keys.NamePrefix)
	if !isName {
		return nil
	}
	bound, err := record.Load[names.Binding](ctx, s, key)
	if damage.Is(err) {
		return nil
	}
	if err == nil {
		r := s.repository(bound.ID)
		r.name = name
		r.nameKeys = append(r.nameKeys, key)
	}
	return err
}

// readManifest returns nil for a manifest that cannot be read.
func (s *Source) readManifest(ctx context.Context, key string) *manifest.Manifest {
	data, err := store.Read(ctx, s, key, math.MaxInt64)
	if err != nil {
		return nil
	}
	m, err := manifest.Decode(data)
	if err != nil {
		return nil
	}
	return m
}

// checkRepositories reports the repositories that a gap may have changed. If the log has no gap, a manifest that
// is newer than its pointer is only a push that was never acknowledged.
func (s *Source) checkRepositories(ctx context.Context) error {
	if len(s.Gaps()) == 0 {
		return nil
	}
	for _, r := range s.repos {
		if err := s.checkRepository(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) checkRepository(ctx context.Context, repo *repository) error {
	key := repo.id.PointerKey()
	value, err := s.Load(ctx, key, store.Absent)
	switch {
	case errors.Is(err, store.ErrNotFound) && repo.maxSeq > 0:
		s.markLost(key, record.Missing(key))
		return nil
	case errors.Is(err, store.ErrNotFound):
		s.addPossibleSetback(repo.name, "no change of it is stored, though it may have had some")
		return nil
	case damage.Is(err): // The copy reports it.
		return nil
	case err != nil:
		return err
	}
	if pointer, err := manifest.DecodePointer(value.Data); err == nil {
		head := s.readManifest(ctx, pointer.Manifest.Key(repo.id))
		if head != nil && len(head.FormerNames) > 0 {
			repo.name = head.Name
		}
		s.checkPointer(repo, pointer.Manifest.Seq)
		s.checkName(repo, head)
	}
	return nil
}

func (s *Source) checkPointer(repo *repository, seq uint64) {
	key := repo.id.PointerKey()
	current := s.MutableIsCurrent(key)
	switch {
	case !current && repo.maxSeq > seq:
		// With the older pointer in the copy, a sweep would take the newer changes for garbage.
		s.markLost(key, fmt.Errorf("%w: the newest value of %s is lost: it reads as change %d, but change %d is stored",
			store.ErrCorrupt, key, seq, repo.maxSeq))
		return
	case !current && !s.lostOnlyOneRecord():
		s.addPossibleSetback(repo.name, fmt.Sprintf("it may have had changes after change %d, or been deleted", seq))
	}
	if repo.hasOldLFS {
		s.addPossibleSetback(repo.name, "its LFS objects may have been purged, or its locks changed")
	}
}

// lostOnlyOneRecord reports whether the gaps hold just one log record. Then a lost change has left a trace, since
// a change is at least two records: its manifest, and then the pointer.
func (s *Source) lostOnlyOneRecord() bool { return len(s.Gaps()) == 1 && s.Gaps()[0].OneRecord }

// checkName reports a name that is lost or out of date. It relies on the rule that the name in a repository's
// manifest stays bound to it until its tombstone has released the name.
func (s *Source) checkName(repo *repository, head *manifest.Manifest) {
	if head == nil || head.Name == "" { // An abandoned creation has no name to lose.
		return
	}
	key := names.Key(head.Name)
	switch bound := slices.Contains(repo.nameKeys, key); {
	case !bound && !head.Tombstone.NameReleased:
		s.setbacks = append(s.setbacks, Setback{repo.name, "its name is lost"})
	case bound && head.Tombstone.NameReleased && !s.MutableIsCurrent(key):
		s.addPossibleSetback(repo.name, "its name may have gone to a new repository")
	}
}
