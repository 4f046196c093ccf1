package backup_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// recordingStore saves its whole content after each write of a pin or a pointer, which readers and sweeps act on.
type recordingStore struct {
	store.Store
	t      *testing.T
	mu     sync.Mutex
	states []content
}

func (f *recordingStore) Create(ctx context.Context, key string, value *io.SectionReader) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.Store.Create(ctx, key, value)
	if strings.Contains(key, "/pins/") {
		f.states = append(f.states, contentOf(f.t, f.Store))
	}
	return err
}

func (f *recordingStore) Swap(ctx context.Context, key string, old store.Version, data []byte) (store.Version, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	version, err := f.Store.Swap(ctx, key, old, data)
	if strings.HasSuffix(key, "/pointer") {
		f.states = append(f.states, contentOf(f.t, f.Store))
	}
	return version, err
}

func (f *recordingStore) Delete(ctx context.Context, key string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.Store.Delete(ctx, key)
}

// mustBeWholeThroughout treats each saved state as a copy that was killed there. The state must be whole, stay
// whole when it is served and swept, and be resumable.
func (f *recordingStore) mustBeWholeThroughout(src store.Store) {
	t := f.t
	if len(f.states) == 0 {
		t.Fatal("nothing was written")
	}
	for _, state := range f.states {
		served := state.store(t)
		mustBeWhole(t, served)
		sweepAll(t, served)
		mustBeWhole(t, served)

		resumed := state.store(t)
		mustCopy(t, src, resumed)
		got := contentOf(t, resumed)
		for key, want := range contentOf(t, src).copied() {
			if strings.HasPrefix(key, "=") && got[key] != want {
				t.Fatalf("%s differs after resuming", key)
			}
		}
	}
}

func sweepAll(t *testing.T, s store.Store) {
	git, err := findGit()
	must(t, err)
	config := node.Defaults()
	config.CacheDir = t.TempDir()
	n, err := node.Start(t.Context(), s, git, config, slog.New(slog.DiscardHandler))
	must(t, err)
	defer n.Close()
	c, err := census.Take(t.Context(), s)
	must(t, err)
	for _, id := range c.IDs {
		_, err := n.Upkeep.Sweep(t.Context(), n.Registry.Repo(id), upkeep.SweepRequest{})
		must(t, err)
	}
}

func TestAFirstCopyIsWholeAtEveryMoment(t *testing.T) {
	t.Parallel()
	src, dst := busySite(t), &recordingStore{Store: storetest.NewMemory(), t: t}
	for _, name := range []string{"o/root", "o/child"} { // Now only pins keep what the grandchild reads.
		src.repack(name)
		src.sweep(name)
	}
	mustCopy(t, slowOn(src, src.prefix("o/child")+"pointer"), dst)
	dst.mustBeWholeThroughout(src)
}

// slowOn delays the keys under a prefix, so that a copy tends to finish other repositories first.
func slowOn(s store.Store, prefix string) store.Store {
	return hookedStore{s, func(_, key string) error {
		if strings.HasPrefix(key, prefix) {
			time.Sleep(100 * time.Millisecond)
		}
		return nil
	}}
}

func TestAPinIsReleasedOnlyAfterThoseWhoReadThroughIt(t *testing.T) {
	t.Parallel()
	src, dst := newSite(t), &recordingStore{Store: storetest.NewMemory(), t: t}
	src.push("o/root")
	src.push("o/root")
	src.fork("o/root", "o/child")
	src.fork("o/child", "o/grandchild")
	src.repack("o/root")
	mustCopy(t, src, dst.Store)
	for _, name := range []string{"o/grandchild", "o/child", "o/root"} {
		src.repack(name)
		src.sweep(name)
	}
	for key := range contentOf(t, src) {
		if strings.Contains(key, "/pins/") {
			t.Fatalf("%s was not released", key)
		}
	}
	mustCopy(t, slowOn(src, src.prefix("o/grandchild")), dst)
	dst.mustBeWholeThroughout(src)
}

func TestAForkWhosePinOnlyAWitnessHoldsIsStillCopiedBeforeItsSource(t *testing.T) {
	t.Parallel()
	src, dst := newSite(t), storetest.NewMemory()
	src.push("o/root")
	src.push("o/root")
	src.fork("o/root", "o/child")
	src.fork("o/child", "o/grandchild")
	src.repack("o/root")
	mustCopy(t, src, dst)
	for entry, err := range dst.List(t.Context(), src.prefix("o/child")+"pins/") {
		must(t, err)
		must(t, dst.Delete(t.Context(), entry.Key))
	}
	for _, name := range []string{"o/grandchild", "o/child", "o/root"} {
		src.repack(name)
		src.sweep(name)
	}
	film := &recordingStore{Store: dst, t: t}
	mustCopy(t, slowOn(src, src.prefix("o/grandchild")), film)
	grandchild, child := "="+src.prefix("o/grandchild")+"pointer", "="+src.prefix("o/child")+"pointer"
	last := contentOf(t, dst)
	if len(film.states) == 0 || last[child] == "" || last[grandchild] == "" {
		t.Fatal("the forks' pointers were not written")
	}
	for _, state := range film.states {
		if state[child] == last[child] && state[grandchild] != last[grandchild] {
			t.Fatal("the child's pointer arrived before the grandchild's")
		}
	}
}

func TestGoesRoundAgainWhenASweepOvertakesIt(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"/manifests/", "/packs/"} {
		src, dst := newSite(t), storetest.NewMemory()
		src.push("o/r")
		src.push("o/r")
		var once sync.Once
		mustCopy(t, hookedStore{src, func(_, key string) error {
			if strings.Contains(key, kind) {
				once.Do(func() {
					src.push("o/r")
					src.repack("o/r")
					src.sweep("o/r")
				})
			}
			return nil
		}}, dst)
		mustBeWhole(t, dst)
		sameRefs(t, serve(t, dst), src, "o/r")
	}
}

// randomChanges changes a site at random, between a copy's requests.
type randomChanges struct {
	*site
	mu   sync.Mutex
	rand *rand.Rand
	live []string
	left int
}

func (c *randomChanges) before(_, _ string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left > 0 && c.rand.IntN(5) == 0 {
		c.left--
		c.step()
	}
	return nil
}

func (c *randomChanges) step() {
	name, other := c.live[c.rand.IntN(len(c.live))], fmt.Sprint("o/r", c.rand.IntN(4))
	switch roll := c.rand.IntN(8); {
	case roll < 2 && !slices.Contains(c.live, other):
		c.fork(name, other)
		c.live = append(c.live, other)
	case roll == 2 && len(c.live) > 1:
		c.delete(name)
		c.sweep(name)
		c.live = slices.DeleteFunc(c.live, func(n string) bool { return n == name })
	case roll == 3:
		c.repack(name)
		c.sweep(name)
	case roll == 4:
		c.merge(name)
		c.sweep(name)
	default:
		c.push(name)
	}
}

func TestCopiesOfAChangingStoreAreWhole(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := &randomChanges{site: newSite(t), rand: rand.New(rand.NewPCG(seed, 0)), live: []string{"o/r0"}}
			c.push("o/r0")
			dst := &recordingStore{Store: storetest.NewMemory(), t: t}
			for range 4 {
				c.step()
				c.left = 8
				mustCopy(t, hookedStore{c.Store, c.before}, dst)
			}
			mustCopy(t, c.Store, dst)
			sameRefs(t, serve(t, contentOf(t, dst).store(t)), c.site, c.live...)
			for _, state := range dst.states {
				served := state.store(t)
				sweepAll(t, served)
				mustBeWhole(t, served)
			}
		})
	}
}
