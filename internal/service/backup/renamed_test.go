package backup_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func (s *site) rename(name, to string) { s.call(http.MethodPost, name+"/rename", `{"name":"`+to+`"}`) }

// lostNames lists the names that a repository's manifest has, and that are not bound to it.
func lostNames(t *testing.T, s store.Store) (lost []string) {
	listing, err := census.Take(t.Context(), s)
	must(t, err)
	registry := publish.NewRegistry(s, nil)
	defer registry.Close()
	for _, id := range listing.IDs {
		latest, err := registry.Repo(id).Latest(t.Context())
		must(t, err)
		if latest.HoldsName() && listing.Names[latest.Name].ID != id {
			lost = append(lost, latest.Name)
		}
	}
	return lost
}

func sameRepositories(t *testing.T, dst store.Store, src *site, names ...string) {
	t.Helper()
	if lost := lostNames(t, dst); len(lost) > 0 {
		t.Fatalf("the copy has lost the names %q", lost)
	}
	copied := serve(t, dst)
	for _, name := range names {
		describe := func(s *site) string {
			r := harness.Decode[api.Repository](t, s.call(http.MethodGet, name, ""))
			return fmt.Sprint(r.Name, " ", r.ID, " ", s.refs(name))
		}
		if got, want := describe(copied), describe(src); got != want {
			t.Errorf("%s leads to %s in the copy, want %s", name, got, want)
		}
	}
}

func TestACopyOfRenamesLosesNoNameAtAnyMoment(t *testing.T) {
	t.Parallel()
	src, dst := newSite(t), &recordingStore{Store: storetest.NewMemory(), t: t}
	for _, name := range []string{"o/a", "o/b", "o/c"} {
		src.push(name)
	}
	mustCopy(t, src, dst.Store)
	src.delete("o/c")
	src.rename("o/b", "o/c")
	src.rename("o/a", "o/b")
	mustCopy(t, src, dst)
	if len(dst.states) != 3 {
		t.Fatalf("%d pointers were written", len(dst.states))
	}
	for i, state := range dst.states {
		if lost := lostNames(t, state.store(t)); len(lost) > 0 {
			t.Errorf("after pointer %d, the copy lacks the names %q", i, lost)
		}
	}
	sameRepositories(t, dst.Store, src, "o/a", "o/b", "o/c")
}

func TestACopyFollowsAnExchangeOfNames(t *testing.T) {
	t.Parallel()
	src, dst := newSite(t), storetest.NewMemory()
	src.push("o/a")
	src.push("o/b")
	mustCopy(t, src, dst)
	src.rename("o/a", "o/spare")
	src.rename("o/b", "o/a")
	src.rename("o/spare", "o/b")
	mustCopy(t, src, dst)
	sameRepositories(t, dst, src, "o/a", "o/b", "o/spare")
}

func TestARenameDuringACopy(t *testing.T) {
	t.Parallel()
	for _, first := range []bool{true, false} {
		src, dst := newSite(t), storetest.NewMemory()
		src.push("o/a")
		src.push("o/b")
		if !first {
			mustCopy(t, src, dst)
			src.push("o/a")
		}
		// The copy has read all names and pointers before its first write.
		renameBoth := sync.OnceFunc(func() {
			src.rename("o/b", "o/c")
			src.rename("o/a", "o/b")
		})
		mustCopy(t, src, hookedStore{dst, func(op, _ string) error {
			if op == "swap" || op == "create" {
				renameBoth()
			}
			return nil
		}})
		sameRepositories(t, dst, src, "o/a", "o/b", "o/c")
		mustCopy(t, src, dst)
	}
}

func TestACopyKeepsADeletedRepositoryUnderItsLastName(t *testing.T) {
	t.Parallel()
	src, dst := newSite(t), storetest.NewMemory()
	src.push("o/a")
	refs := src.refs("o/a")
	mustCopy(t, src, dst)
	src.rename("o/a", "o/b")
	src.delete("o/b")
	src.sweep("o/b")
	src.create("o/a")
	mustCopy(t, src, dst)
	sameRepositories(t, dst, src, "o/a")
	copied := serve(t, dst)
	if restored := copied.call(http.MethodPost, "o/b/undelete", "{}"); !strings.Contains(string(restored), "o/b") || !maps.Equal(copied.refs("o/b"), refs) {
		t.Errorf("the undelete gave %s", restored)
	}
}
