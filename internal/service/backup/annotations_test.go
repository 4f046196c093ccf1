package backup_test

import (
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// publisher opens a repository as another node would, with empty caches.
func (s *site) publisher(name string) *publish.Repo {
	registry := publish.NewRegistry(s.Store, scratch(s.t))
	s.t.Cleanup(registry.Close)
	id, _ := manifest.RepoOf(s.prefix(name))
	return registry.Repo(id)
}

// annotate adds annotations to o/a.
func (s *site) annotate(first, count int) *snapshot.Snapshot {
	published, err := s.publisher("o/a").Publish(s.t.Context(), repotest.Annotate(first, count))
	must(s.t, err)
	return published
}

func (s *site) wantAnnotations(name string, want int) {
	s.t.Helper()
	latest, err := s.publisher(name).Latest(s.t.Context())
	must(s.t, err)
	if got, err := repotest.CountAnnotations(s.t.Context(), latest); err != nil || got != want {
		s.t.Errorf("%s has %d annotations, want %d: %v", name, got, want, err)
	}
}

func TestACopyHasTheAnnotationsAndReportsALostTable(t *testing.T) {
	t.Parallel()
	src, dst := newSite(t), storetest.NewMemory()
	src.push("o/a")
	src.annotate(0, 100)
	src.annotate(100, 1)
	mustCopy(t, src, dst)
	lost := manifest.Value{Kind: manifest.KindTable, Blob: src.annotate(101, 100).AnnotationTables[0]}
	must(t, src.Delete(t.Context(), lost.Key()))

	summary, err := tryCopy(t, src, dst)

	if err == nil && len(summary.Problems) == 0 {
		t.Error("the copy did not notice the lost table")
	}
	serve(t, dst).wantAnnotations("o/a", 101)
}

// Each undelete under another name makes a fork that reads the annotation tables of the first repository.
func TestACopyKeepsTheSharedAnnotationsOfADeletedRepository(t *testing.T) {
	t.Parallel()
	src, dst := newSite(t), storetest.NewMemory()
	src.push("o/a")
	src.annotate(0, 100)
	src.delete("o/a")
	src.undelete("o/a", "o/b")
	src.delete("o/b")
	src.undelete("o/b", "o/c")
	mustCopy(t, src, dst)
	src.delete("o/c")
	for _, name := range []string{"o/c", "o/b", "o/a"} {
		src.sweep(name)
	}
	mustCopy(t, src, dst)

	restored := serve(t, dst)
	restored.undelete("o/c", "o/c")
	for _, name := range []string{"o/b", "o/a"} {
		restored.sweep(name)
	}

	restored.wantAnnotations("o/c", 100)
	restored.mustCheck()
}
