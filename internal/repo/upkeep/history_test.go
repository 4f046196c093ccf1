package upkeep_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
)

var manifests = flag.Int("upkeep.manifests", 600, "the number of retained manifests in the test of a sweep's cost")

// replacePack publishes changes, a second apart. Each replaces the repository's pack and index with new values.
func (c *cluster) replacePack(m *member, id manifest.RepoID, changes int) (last *snapshot.Snapshot) {
	c.must(failure(m.registry.Repo(id).Latest(c.t.Context()))) // A lost swap would leave garbage.
	for range changes {
		time.Sleep(time.Second)
		var err error
		last, err = m.registry.Repo(id).Publish(c.t.Context(), publish.Change{Apply: func(ctx context.Context, draft *publish.Draft) error {
			values := m.registry.Blobs.Batch(id, draft.Epoch, c.format)
			content := fmt.Appendf(nil, "%10d", draft.Seq)
			draft.Packs = []manifest.Pack{{Data: values.Bytes(manifest.KindPack, content), Index: values.Bytes(manifest.KindIndex, content)}}
			draft.Commit(manifest.Transaction{Action: manifest.Push})
			return values.Store(ctx)
		}})
		c.must(err)
	}
	return last
}

// sweepCold sweeps on a new node, and returns its calls.
func (c *cluster) sweepCold(id manifest.RepoID, retain time.Duration) (upkeep.SweepResult, map[faulty.Op]int) {
	c.t.Helper()
	m := c.join()
	c.takeCalls()
	swept, err := m.Sweep(c.t.Context(), m.registry.Repo(id), upkeep.SweepRequest{Retain: upkeep.Retention(retain)})
	c.must(err)
	calls, _ := c.takeCalls()
	return swept, calls
}

func TestASweepReadsWhatChangedSinceTheLast(t *testing.T) {
	runCluster(t, manifest.Version2, func(c *cluster) {
		n := *manifests
		id := c.seed("team", 1, live)[0]
		writer := c.join()
		c.replacePack(writer, id, n)
		// Finding the horizon takes a number of reads that grows with the logarithm of the chain's length.
		const fixed = 40
		sweep := func(what string, retain time.Duration, changed, freed int) {
			c.t.Helper()
			swept, calls := c.sweepCold(id, retain)
			c.t.Logf("%s, among %d manifests: %v", what, n, calls)
			c.within(what+": keys freed", int(swept.Keys), freed, freed)
			c.within(what+": reads", calls[faulty.Open]+calls[faulty.Load], changed, changed+fixed)
			c.within(what+": listings", calls[faulty.List], 1, 4*n/1000+10)
			c.within(what+": summaries", len(c.stored("/summaries/")), 1, 1)
		}
		sweep("the first sweep", retention, n, 0)
		sweep("with no change", retention, 0, 0)
		c.replacePack(writer, id, 100)
		sweep("after 100 changes", retention, 100, 0)
		sweep("that frees 100 changes", time.Duration(n)*time.Second, 0, 1+99*3)

		m := c.join()
		c.must(m.SetRetention(c.t.Context(), upkeep.Retention(time.Duration(n)*time.Second)))
		c.must(failure(m.PatrolOnce(c.t.Context())))
		time.Sleep(time.Duration(n*3/4) * time.Second)
		before := c.replacePack(writer, id, 10)
		c.takeCalls()
		c.must(failure(m.PatrolOnce(c.t.Context())))
		calls, _ := c.takeCalls()
		c.t.Logf("a patrol after 10 changes: %v", calls)
		c.within("the patrol's reads", calls[faulty.Open]+calls[faulty.Load], 10, 10+4*fixed)
		c.within("the patrol's sweeps", int(c.replacePack(writer, id, 1).Epoch-before.Epoch), 1, 1)
	})
}

func TestASweepStoresNoSummaryInFormat1(t *testing.T) {
	runCluster(t, manifest.Version1, func(c *cluster) {
		id := c.seed("team", 1, live)[0]
		c.replacePack(c.join(), id, 50)
		swept, _ := c.sweepCold(id, 40*time.Second)
		c.within("keys freed", int(swept.Keys), 1+9*3, 1+9*3)
		c.within("summaries", len(c.stored("/summaries/")), 0, 0)
	})
}

func TestASweepThatNeedsNoSummaryDeletesTheLast(t *testing.T) {
	runCluster(t, manifest.Version2, func(c *cluster) {
		id := c.seed("team", 1, live)[0]
		c.replacePack(c.join(), id, 50)
		c.sweepCold(id, day)
		c.within("summaries of a long history", len(c.stored("/summaries/")), 1, 1)
		time.Sleep(2 * day)
		c.sweepCold(id, day)
		c.within("summaries once it has expired", len(c.stored("/summaries/")), 0, 0)
	})
}

func (c *cluster) damage(kind damageKind, key string) {
	c.must(c.memory.Delete(c.t.Context(), key))
	if kind == corrupt {
		c.must(c.memory.Create(c.t.Context(), key, store.Bytes([]byte("rot"))))
	}
}

func TestADamagedSummaryOnlyCostsTime(t *testing.T) {
	flip := func(c *cluster, key string) {
		data, err := store.Read(c.t.Context(), c.memory, key, 1<<20)
		c.must(err)
		data[len(data)-3] ^= 1 // This is in the hash of a value.
		c.damage(missing, key)
		c.must(c.memory.Create(c.t.Context(), key, store.Bytes(data)))
	}
	for name, spoil := range map[string]func(*cluster, string){
		"missing": func(c *cluster, key string) { c.damage(missing, key) },
		"flipped": flip,
	} {
		t.Run(name, func(t *testing.T) {
			runCluster(t, manifest.Version2, func(c *cluster) {
				id := c.seed("team", 1, live)[0]
				c.replacePack(c.join(), id, 50)
				c.sweepCold(id, day)
				spoil(c, c.stored("/summaries/")[0])
				for _, reads := range [][2]int{{50, 70}, {0, 20}} {
					swept, calls := c.sweepCold(id, day)
					c.must(swept.Damage)
					c.within("keys freed", int(swept.Keys), 0, 0)
					c.within("reads", calls[faulty.Open], reads[0], reads[1])
					c.within("summaries", len(c.stored("/summaries/")), 1, 1)
				}
			})
		})
	}
}

func TestASweepNoticesDamageToAManifestThatItDoesNotRead(t *testing.T) {
	eachDamageKind(t, func(t *testing.T, kind damageKind) {
		runCluster(t, manifest.Version2, func(c *cluster) {
			id := c.seed("team", 1, live)[0]
			writer := c.join()
			damaged := c.replacePack(writer, id, 22)
			c.replacePack(writer, id, 28)
			c.sweepCold(id, day)
			c.damage(kind, damaged.Link.Key(id))
			swept, _ := c.sweepCold(id, 40*time.Second)
			c.within("damage reported", countIf(errors.Is(swept.Damage, store.ErrCorrupt)), 1, 1)
			c.within("keys freed", int(swept.Keys), 0, 0)
		})
	})
}

func TestASummaryRemembersATimeThatWasReset(t *testing.T) {
	runCluster(t, manifest.Version2, func(c *cluster) {
		id := c.seed("team", 1, live)[0]
		writer := c.join()
		c.replacePack(writer, id, 40)
		c.sweepCold(id, day)
		c.must(failure(writer.registry.Repo(id).Publish(c.t.Context(), publish.Change{Apply: func(_ context.Context, draft *publish.Draft) error {
			draft.Time = manifest.At(time.Now().Add(-jump)) // As after a patrol by a node whose clock was behind.
			draft.Commit(manifest.Transaction{Action: manifest.ClaimRepack})
			return nil
		}})))
		for range 2 {
			swept, _ := c.sweepCold(id, day)
			c.within("the horizon", int(swept.Horizon), 1, 1)
		}
	})
}

func TestHooksRunBeforeAndAfterASweep(t *testing.T) {
	runCluster(t, manifest.Version2, func(c *cluster) {
		id := c.seed("team", 1, live)[0]
		m := c.join()
		c.replacePack(m, id, 3)
		var manifestsBefore, manifestsAfter int
		m.Hooks.BeforeSweep = append(m.Hooks.BeforeSweep, func(context.Context, *snapshot.Snapshot) error {
			manifestsBefore += len(c.stored("/manifests/"))
			return errors.New("this stops no sweep")
		})
		m.Hooks.AfterSweep = append(m.Hooks.AfterSweep, func(context.Context, *snapshot.Snapshot) error {
			manifestsAfter += len(c.stored("/manifests/"))
			return nil
		})
		for _, dryRun := range []bool{true, false} {
			c.must(failure(m.Sweep(c.t.Context(), m.registry.Repo(id), upkeep.SweepRequest{DryRun: dryRun})))
		}
		c.within("manifests before", manifestsBefore, 4, 4)
		c.within("manifests after", manifestsAfter, 1, 2)
	})
}
