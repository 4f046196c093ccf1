package upkeep_test

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/record"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// cluster has nodes that run nothing but upkeep, and counts their store calls and their visits.
type cluster struct {
	t      *testing.T
	memory *storetest.Memory
	format manifest.Version
	// visitTime is how long each visit takes.
	visitTime time.Duration

	mu     sync.Mutex
	calls  map[faulty.Op]int
	visits map[manifest.RepoID]int
}

// member is a node of a cluster.
type member struct {
	*upkeep.Upkeep
	registry   *publish.Registry
	connection *faulty.Store
	clock      *bucket
	// visited is guarded by the cluster's mutex.
	visited int
}

func runCluster(t *testing.T, format manifest.Version, work func(*cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, memory: storetest.NewMemory(), format: format, calls: map[faulty.Op]int{}, visits: map[manifest.RepoID]int{}}
		c.must(census.RaiseFormat(t.Context(), c.memory, format))
		work(c)
	})
}

func (c *cluster) must(err error) {
	c.t.Helper()
	disktest.Must(c.t, err)
}

func (c *cluster) within(what string, got, least, most int) {
	c.t.Helper()
	if got < least || got > most {
		c.t.Fatalf("%s: got %d, want from %d to %d", what, got, least, most)
	}
}

// join returns a node with empty caches, whose patrol has not started.
func (c *cluster) join() *member {
	disk, err := cache.Open(c.t.TempDir(), 1<<20)
	c.must(err)
	m := &member{clock: &bucket{Store: paged{c.memory, c}}}
	m.connection = faulty.New(m.clock, func() {})
	m.connection.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
		c.count(call.Op)
		return faulty.Fault{}
	})
	m.registry = publish.NewRegistry(m.connection, disk)
	m.registry.RaiseVersion(c.format)
	m.Upkeep = upkeep.New(m.registry, nil, slog.New(slog.DiscardHandler))
	m.Hooks.Visit = append(m.Hooks.Visit, func(_ context.Context, snap *snapshot.Snapshot) error {
		time.Sleep(c.visitTime)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.visits[snap.Repo]++
		m.visited++
		return nil
	})
	c.t.Cleanup(func() {
		m.Close()
		m.registry.Close()
		c.must(disk.Close())
	})
	return m
}

func (c *cluster) patrols(count int) (members []*member) {
	for range count {
		m := c.join()
		m.StartPatrol()
		members = append(members, m)
	}
	return members
}

// die makes a node stop with no further store call.
func (m *member) die() {
	m.connection.SetPolicy(func(context.Context, faulty.Call) faulty.Fault { return faulty.Fault{Outcome: faulty.Refused} })
	m.Close()
}

func (c *cluster) count(op faulty.Op) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[op]++
}

// takeCalls returns the calls since it was last called, by kind and in all.
func (c *cluster) takeCalls() (calls map[faulty.Op]int, total int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls = c.calls
	c.calls = map[faulty.Op]int{}
	for _, count := range calls {
		total += count
	}
	return calls, total
}

// takeVisits returns how many repositories were visited since it was last called, and how many visits there were.
func (c *cluster) takeVisits() (repos, total int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	repos = len(c.visits)
	for _, count := range c.visits {
		total += count
	}
	clear(c.visits)
	return repos, total
}

func (c *cluster) visitsBy(m *member) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return m.visited
}

// paged counts one more call for each further page of a listing, as a bucket would charge.
type paged struct {
	store.Store
	cluster *cluster
}

func (p paged) List(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return countPages(p.cluster, p.Store.List(ctx, prefix))
}

func (p paged) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return countPages(p.cluster, p.Store.Keys(ctx, prefix))
}

func countPages[T any](c *cluster, items iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		listed := 0
		for item, err := range items {
			if listed > 0 && listed%1000 == 0 {
				c.count(faulty.List)
			}
			listed++
			if !yield(item, err) {
				return
			}
		}
	}
}

// seed stores repositories of one manifest each, without going through a node.
func (c *cluster) seed(owner string, count int, tombstone manifest.Tombstone) (ids []manifest.RepoID) {
	ctx := c.t.Context()
	values := c.join().registry.Blobs
	for i := range count {
		id := manifest.NewRepoID()
		first := snapshot.Empty(values, id, object.SHA1).Child(manifest.Link{}, manifest.At(time.Now()))
		first.Name = fmt.Sprint(owner, "/app", i)
		first.Tombstone = tombstone
		batch := values.Batch(id, 0, c.format)
		link, err := batch.Manifest(&first)
		c.must(err)
		c.must(batch.Store(ctx))
		pointer, err := manifest.Pointer{Manifest: link}.Encode()
		c.must(err)
		c.must(failure(c.memory.Swap(ctx, id.PointerKey(), store.Absent, pointer)))
		c.must(record.Witness(ctx, c.memory, id.PointerKey()))
		c.must(record.ReplaceWitnessed(ctx, c.memory, names.Key(first.Name), names.Binding{ID: id}))
		ids = append(ids, id)
	}
	c.takeCalls()
	return ids
}

// stored lists the immutable keys that contain part.
func (c *cluster) stored(part string) (found []string) {
	for entry, err := range c.memory.List(c.t.Context(), "") {
		c.must(err)
		if strings.Contains(entry.Key, part) {
			found = append(found, entry.Key)
		}
	}
	return found
}
