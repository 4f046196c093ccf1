package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// growingBranch is a branch to which every push sends a delta against a large stored file.
type growingBranch struct {
	harness.Remote
	tip revision
}

func startGrowing(r harness.Remote, seed byte) *growingBranch {
	g := &growingBranch{r, root(r.Format, noise(seed, largePack))}
	r.MustPush(g.tip.pushTo(mainRef))
	return g
}

func (g *growingBranch) grow() {
	child := g.tip.next("more")
	pack := gittest.RawPack(g.Format, append(withoutDeltas(child.Object, child.tree), gittest.RefDelta(g.tip.blob, child.blob))...)
	g.MustPush(push(pack, move(mainRef, g.tip.ID, child.ID)))
	g.tip = child
}

func (g *growingBranch) refs() harness.Refs { return harness.Refs{mainRef: g.tip.ID.String()} }

func TestTheCacheMayBeDeletedOrDamagedWhileServing(t *testing.T) {
	t.Parallel()
	// The hook has every push read the cached files, where a clone may find all that it needs in memory.
	hook := harness.Script(t, "hook", `read old new ref; git cat-file blob "$new:file" >/dev/null`)
	server := harness.Start(t, harness.Options{Args: []string{"--pre-receive", hook}})
	everyFile := func(damage func(path string)) func() {
		return func() { eachFile(t, server.CacheDir(), damage) }
	}
	for _, c := range []struct {
		what        string
		damageCache func()
	}{
		{"deleted", func() { deleteCache(t, server) }},
		{"emptied", everyFile(func(path string) { must(t, ignoreMissing(os.Remove(path))) })},
		{"truncated", everyFile(func(path string) { must(t, ignoreMissing(os.Truncate(path, fileSize(path)/2))) })},
		{"changed in one byte", everyFile(func(path string) { changeByte(t, path, fileSize(path)/2) })},
	} {
		t.Log("the cache is", c.what)
		// The pack of a new repository is on the disk, and not yet in memory.
		g := startGrowing(server.NewRemote(object.SHA256), 21)
		if eachFile(t, server.CacheDir(), func(string) {}) == 0 {
			t.Fatal("the cache is empty")
		}
		// The cache is damaged before the first clone, before a clone whose answer is cached, before a push, and before
		// a clone whose answer is not cached.
		for range 2 {
			c.damageCache()
			isIntact(t, g.Remote, g.refs())
		}
		c.damageCache()
		g.grow()
		equalRefs(t, harness.NewGit(t, 0).Clone(g.Remote, "--mirror").Refs(), g.refs())
		c.damageCache()
		isIntact(t, g.Remote, g.refs())
	}
}

func TestSilentDamageToTheCacheCostsNoFetch(t *testing.T) {
	t.Parallel()
	for _, harmed := range []string{"the largest file", "every file"} {
		t.Run(harmed, func(t *testing.T) {
			server := harness.Start(t, harness.Options{})
			g := startGrowing(server.NewRemote(object.SHA256), 27) // No read has brought the pack into memory.
			damaged := 0
			eachFile(t, server.CacheDir(), func(path string) {
				if harmed == "every file" || fileSize(path) > largePack {
					corruptSilently(t, path)
					damaged++
				}
			})
			equal(t, "a file was damaged", damaged > 0, true)
			isIntact(t, g.Remote, g.refs())
			g.grow()
			isIntact(t, g.Remote, g.refs())
		})
	}
}

func TestACacheDamagedBetweenRunsIsNotTrusted(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	g := startGrowing(server.NewRemote(object.SHA256), 22)
	isIntact(t, g.Remote, g.refs())
	server.Kill()
	eachFile(t, server.CacheDir(), func(path string) { corruptSilently(t, path) })
	g.Remote = g.On(harness.Start(t, server.Options))
	isIntact(t, g.Remote, g.refs())
	g.grow()
	isIntact(t, g.Remote, g.refs())
}

func TestACacheSmallerThanOneRepositoryStillServesAndStaysBounded(t *testing.T) {
	t.Parallel()
	const bound = 64 << 10
	server := harness.Start(t, harness.Options{Args: []string{"--cache-size", "64KiB"}})
	repos := []*growingBranch{startGrowing(server.NewRemote(object.SHA1), 23), startGrowing(server.NewRemote(object.SHA256), 24)}
	for range 2 {
		for _, g := range repos {
			g.grow()
			isIntact(t, g.Remote, g.refs())
		}
	}
	harness.Eventually(t, func() error {
		used := server.UnlinkedBytes()
		eachFile(t, server.CacheDir(), func(path string) { used += fileSize(path) })
		if used > bound {
			return fmt.Errorf("the idle cache takes %d bytes", used)
		}
		return nil
	})
}
