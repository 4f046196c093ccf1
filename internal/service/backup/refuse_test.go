package backup_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/service/backup"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

func copyOf(t *testing.T, src store.Store) *site {
	dst := storetest.NewMemory()
	mustCopy(t, src, dst)
	return serve(t, dst)
}

// advanceAndSweep makes many changes to a repository, and sweeps away the manifests between.
func (s *site) advanceAndSweep(name string) {
	for range 4 {
		s.push(name)
	}
	s.sweep(name)
}

func TestRefusesToLoseAnything(t *testing.T) {
	t.Parallel()
	// Each case starts from a store and its copy, and returns a source and a destination.
	for name, arrange := range map[string]func(t *testing.T, a, b *site) (src, dst store.Store){
		"swapped arguments": func(_ *testing.T, a, b *site) (_, _ store.Store) {
			a.push("o/r")
			return b, a
		},
		"a push to the copy": func(_ *testing.T, a, b *site) (_, _ store.Store) {
			b.push("o/r")
			return a, b
		},
		"one push to each": func(_ *testing.T, a, b *site) (_, _ store.Store) {
			a.push("o/r")
			b.push("o/r")
			return a, b
		},
		"a push to the copy, whose source has swept past it": func(_ *testing.T, a, b *site) (_, _ store.Store) {
			a.advanceAndSweep("o/r")
			b.push("o/r")
			return a, b
		},
		"a repository made in the copy": func(_ *testing.T, a, b *site) (_, _ store.Store) {
			a.push("o/r")
			b.push("o/new")
			return a, b
		},
		"a record changed in the copy": func(t *testing.T, a, b *site) (_, _ store.Store) {
			a.push("o/r")
			set(t, b, "later/record", "the copy's")
			return a, b
		},
		"a record made in the copy": func(t *testing.T, a, b *site) (_, _ store.Store) {
			set(t, b, "later/other", "the copy's")
			return a, b
		},
		"an unrelated store with the same name in it": func(t *testing.T, _, b *site) (_, _ store.Store) {
			other := newSite(t)
			other.advanceAndSweep("o/r")
			set(t, other, "later/record", "other")
			return other, b
		},
		"an older copy over a newer one": func(t *testing.T, a, b *site) (_, _ store.Store) {
			a.push("o/r")
			return b, copyOf(t, a)
		},
		"a restore of an older copy, swept since, over a newer one": func(t *testing.T, a, b *site) (_, _ store.Store) {
			restored := copyOf(t, b)
			restored.advanceAndSweep("o/r")
			a.push("o/r")
			mustCopy(t, a, b)
			return restored, b
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newSite(t)
			a.push("o/r")
			set(t, a, "later/record", "first")
			src, dst := arrange(t, a, copyOf(t, a))
			before := contentOf(t, dst)
			if _, err := tryCopy(t, src, dst); !errors.Is(err, backup.ErrOwnHistory) {
				t.Errorf("got %v, want a refusal", err)
			}
			sameContent(t, contentOf(t, dst), before)
		})
	}
}

func TestRefusesWhatIsNoSource(t *testing.T) {
	t.Parallel()
	s, newer := newSite(t), storetest.NewMemory()
	s.push("o/r")
	set(t, newer, "format", fmt.Sprintf(`{"version":1,"value":%d}`, manifest.NewestVersion+1))
	before := contentOf(t, s)
	for want, src := range map[error]store.Store{backup.ErrSameStore: s, backup.ErrNoStore: storetest.NewMemory(), codec.ErrNewer: newer} {
		if _, err := tryCopy(t, src, s); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		sameContent(t, contentOf(t, s), before)
	}
}

func TestAPushToTheDestinationDuringACopyStays(t *testing.T) {
	t.Parallel()
	a := newSite(t)
	a.push("o/r")
	b := copyOf(t, a)
	a.push("o/r")
	var once sync.Once
	var pushed string
	_, err := tryCopy(t, a, hookedStore{b, func(op, _ string) error {
		if op == "create" {
			once.Do(func() { pushed = b.push("o/r").Ref })
		}
		return nil
	}})
	if !errors.Is(err, store.ErrConflict) || b.refs("o/r")[pushed] == "" {
		t.Errorf("got %v, and refs %v", err, b.refs("o/r"))
	}
}

func TestBackupsGoOnAfterARestore(t *testing.T) {
	t.Parallel()
	a := busySite(t)
	b := copyOf(t, a)
	restored := copyOf(t, b)
	for range 2 {
		restored.advanceAndSweep("o/root")
		restored.delete("o/again")
		restored.create("o/again")
		restored.push("o/again")
		mustCopy(t, restored, b)
	}
	mustCopy(t, restored, a) // And the old machine can take over again.
	for _, s := range []*site{a, b} {
		mustBeWhole(t, s)
		sameRefs(t, serve(t, s.Store), restored, "o/root", "o/again")
	}
}

func TestAServerThatWasOnlyStartedKeepsItsToken(t *testing.T) {
	t.Parallel()
	src, dst := newSite(t), newSite(t)
	src.push("o/r")
	for _, s := range []*site{src, dst} {
		_, _, err := access.StoredAdmin(t.Context(), s, false)
		must(t, err)
	}
	const key = "=access/admin"
	own := contentOf(t, dst)[key]
	if summary := mustCopy(t, src, dst); fmt.Sprint(summary.Kept) != "[access/admin]" || contentOf(t, dst)[key] != own {
		t.Errorf("the token was not kept: %+v", summary)
	}
	sameRefs(t, dst, src, "o/r")

	plain := copyOf(t, src)
	_, _, err := access.StoredAdmin(t.Context(), src, true)
	must(t, err)
	mustCopy(t, src, plain)
	if contentOf(t, plain)[key] != contentOf(t, src)[key] {
		t.Error("a copy did not follow its source's new token")
	}
}
