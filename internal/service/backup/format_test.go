package backup_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func emptyStoreOf(t *testing.T, version manifest.Version) store.Store {
	s := storetest.NewMemory()
	must(t, census.RaiseFormat(t.Context(), s, version))
	return s
}

func expectFormat(t *testing.T, s store.Store, want manifest.Version) {
	t.Helper()
	if got, err := census.Format(t.Context(), s); got != want || err != nil {
		t.Errorf("the format is %d, want %d: %v", got, want, err)
	}
}

func (s *site) upgrade() {
	response, err := s.client.Try(harness.Request{Method: http.MethodPost, Path: "/api/v1/store/upgrade"})
	if err != nil || response.Status != http.StatusOK {
		s.t.Errorf("upgrade: %v %v", response, err)
	}
}

func TestACopyHasTheHigherOfBothFormats(t *testing.T) {
	t.Parallel()
	for _, from := range []manifest.Version{manifest.Version1, manifest.Version2} {
		src := serve(t, emptyStoreOf(t, from))
		src.push("o/r")
		for to, dst := range []store.Store{storetest.NewMemory(), emptyStoreOf(t, manifest.Version1), emptyStoreOf(t, manifest.Version2)} {
			mustCopy(t, src, dst)
			expectFormat(t, dst, max(from, manifest.Version(to)))
			mustBeWhole(t, dst)
		}
	}
}

func TestACopyOfAStoreWithADamagedFormatGoesByItsManifests(t *testing.T) {
	t.Parallel()
	for _, version := range []manifest.Version{manifest.Version1, manifest.Version2} {
		src, dst := serve(t, emptyStoreOf(t, version)), storetest.NewMemory()
		src.push("o/r")
		set(t, src, keys.Format, "rot")
		summary, err := tryCopy(t, src, dst)
		if err != nil || len(summary.Problems) != 1 || summary.Problems[0].Name != keys.Format {
			t.Errorf("got %+v, %v", summary, err)
		}
		expectFormat(t, dst, version)
	}
}

func TestAnUpgradeDuringACopyReachesTheDestinationBeforeItsManifests(t *testing.T) {
	t.Parallel()
	src, dst := serve(t, emptyStoreOf(t, manifest.Version1)), emptyStoreOf(t, manifest.Version1)
	src.push("o/r")
	var upgrading sync.Once
	swaps := 0
	mustCopy(t, hookedStore{src, func(_, key string) error {
		// The pointer is read again for the copy itself, when the destination has been marked as unfinished.
		if _, err := dst.Load(t.Context(), keys.CopyState, store.Absent); err == nil && strings.HasSuffix(key, keys.Pointer) {
			upgrading.Do(func() {
				src.upgrade()
				src.push("o/r")
			})
		}
		return nil
	}}, hookedStore{dst, func(op, key string) error {
		if _, isPointer := manifest.RepoOfPointer(key); isPointer && op == "swap" {
			swaps++
			expectFormat(t, dst, manifest.Version2)
		}
		return nil
	}})
	if swaps != 1 {
		t.Errorf("the pointer was swapped %d times", swaps)
	}
	sameRefs(t, serve(t, dst), src, "o/r")
}
