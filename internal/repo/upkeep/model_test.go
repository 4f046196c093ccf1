package upkeep_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/repair"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

var (
	firstSeed = flag.Uint64("upkeep.seed", 1, "the first seed of the comparison of sweeps with a full marking")
	seeds     = flag.Uint64("upkeep.seeds", 2, "how many seeds to try")
)

// model makes random changes, a minute apart, and checks each sweep against a marking that reads every manifest.
type model struct {
	server
	random *rand.Rand
	// sweeper is the node that sweeps, and connection its way to the store.
	sweeper    server
	connection *faulty.Store
	names      []string
	branches   int
	done       map[string]int
}

func TestSweepsAgreeWithAFullMarking(t *testing.T) {
	done := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			run(t, func(s server, memory *storetest.Memory) {
				m := &model{server: s, random: rand.New(rand.NewPCG(seed, 0)), names: []string{app}, done: done}
				m.connection = faulty.New(memory, func() {})
				m.sweeper = start(s.t, m.connection)
				s.create(app)
				for range 220 {
					time.Sleep(time.Minute)
					m.step()
				}
			})
		})
	}
	t.Log(done)
	for _, event := range []string{"restore of dropped packs", "fork", "repack", "repair", "interrupted sweep", "sweep that used a summary to free keys"} {
		if done[event] == 0 {
			t.Errorf("there was no %s", event)
		}
	}
}

func (m *model) step() {
	name := app
	if m.random.IntN(3) == 0 {
		name = m.names[max(len(m.names)-1-m.random.IntN(2), 0)]
	}
	snap := m.open(name)
	retained := snap.Horizon + m.random.Uint64N(snap.Seq-snap.Horizon+1)
	switch roll := m.random.IntN(100); {
	case roll < 45:
		m.addBranch(snap)
	case roll < 52:
		m.must(m.Upkeep.Compact(m.ctx, m.Registry.Repo(snap.Repo), upkeep.Request{}))
	case roll < 59:
		m.repack(snap)
	case roll < 67:
		m.restore(name, snap, retained)
	case roll < 70:
		m.forkAt(snap, retained)
	case roll < 72:
		m.removeOldestFork()
	case roll < 74:
		m.rollBack(name, max(retained, snap.Seq-min(snap.Seq, 12)))
	case roll < 78:
		orphan := fmt.Sprintf("%spacks/%d-%064d", snap.Repo.Prefix(), m.random.Uint64N(snap.Epoch+1), m.random.Uint32())
		m.must(m.Store.Create(m.ctx, orphan, store.Bytes([]byte("a failed upload"))))
	case roll < 80:
		for _, key := range m.keys(snap.Repo.Prefix() + keys.SummaryPrefix) {
			m.damageValue([]damageKind{missing, corrupt}[m.random.IntN(2)], key)
		}
	case roll < 86:
		m.interruptSweep(snap.Repo)
	default:
		m.checkSweep(snap.Repo)
	}
}

func (m *model) publish(id manifest.RepoID, change publish.Change) {
	m.t.Helper()
	m.must(failure(m.Registry.Repo(id).Publish(m.ctx, change)))
}

func (m *model) addBranch(snap *snapshot.Snapshot) {
	m.branches++
	branch := fmt.Sprint("b", m.branches)
	m.publish(snap.Repo, repotest.CreateBranch(branch, repotest.NewCommit(branch)))
}

// repack deletes about half of the branches, and publishes what a full repack would, without running git.
func (m *model) repack(snap *snapshot.Snapshot) {
	refs, err := snap.Refs(m.ctx)
	m.must(err)
	var objects []object.Object
	for ref := range refs.Scan("") {
		if ref.Name != snap.Head && m.random.IntN(2) == 0 {
			m.publish(snap.Repo, repotest.DeleteBranch(path.Base(ref.Name)))
		} else {
			objects = append(objects, repotest.NewCommit(path.Base(ref.Name)).Objects()...)
		}
	}
	if len(objects) == 0 {
		return
	}
	indexed, err := pack.Complete(gittest.Pack(repotest.Format, objects...), repotest.Format, repotest.MaxSize, nil)
	m.must(err)
	m.publish(snap.Repo, publish.Change{Apply: func(ctx context.Context, draft *publish.Draft) error {
		if _, err := draft.Refs(ctx); err != nil {
			return err
		}
		draft.Packs = nil
		draft.AddSmallPack(pack.Pack{Data: bytes.NewReader(indexed.Data), Size: int64(len(indexed.Data)), Index: indexed.Index})
		draft.Prunes++
		draft.RewriteRefs()
		draft.Commit(manifest.Transaction{Action: manifest.Repack})
		return nil
	}})
	m.done["repack"]++
}

func (m *model) restore(name string, snap *snapshot.Snapshot, seq uint64) {
	m.must(failure(m.Restorer.Restore(m.ctx, m.name(name), repo.Restore{Seq: seq})))
	if len(m.open(name).Packs) > len(snap.Packs) {
		m.done["restore of dropped packs"]++
	}
	synctest.Wait() // For any merge that it has scheduled.
}

func (m *model) forkAt(source *snapshot.Snapshot, seq uint64) {
	m.branches++
	name := fmt.Sprint(fork, m.branches)
	m.must(failure(m.Lifecycle.Fork(m.ctx, source, repo.ForkRequest{Name: m.name(name), At: seq, LFS: repo.AllLFS})))
	m.names = append(m.names, name)
	// A fork starts with enough history for a summary, in which it names its source's values.
	for range 30 {
		m.edit(m.open(name).Repo, func(*manifest.Manifest) {})
	}
	m.done["fork"]++
}

func (m *model) removeOldestFork() {
	if len(m.names) > 1 {
		m.delete(m.names[1])
		m.gc(m.names[1], 0)
		m.names = slices.Delete(m.names, 1, 2)
	}
}

// rollBack loses a new pack, and repairs the repository by going back to an earlier change.
func (m *model) rollBack(name string, seq uint64) {
	m.addBranch(m.open(name))
	packs := m.open(name).Packs
	m.damageValue(missing, manifest.Value{Kind: manifest.KindPack, Blob: packs[len(packs)-1].Data}.Key())
	report, err := m.Repair.InspectNamed(m.ctx, name, repair.Request{To: repair.Target{Seq: seq}, Progress: io.Discard})
	m.must(err)
	fixed, err := report.Apply(m.ctx)
	m.must(err)
	m.done["repair"] += len(fixed)
	synctest.Wait()
}

func (m *model) sweep(id manifest.RepoID, policy faulty.Policy) (upkeep.SweepResult, error) {
	retain := time.Duration(50+m.random.IntN(60)) * time.Minute
	m.connection.SetPolicy(policy)
	defer m.connection.StopFaults()
	return m.sweeper.Upkeep.Sweep(m.ctx, m.sweeper.Registry.Repo(id), upkeep.SweepRequest{Retain: upkeep.Retention(retain)})
}

// interruptSweep refuses every write of a sweep after the first few.
func (m *model) interruptSweep(id manifest.RepoID) {
	var allowed atomic.Int64
	allowed.Store(m.random.Int64N(8))
	_, err := m.sweep(id, func(_ context.Context, call faulty.Call) faulty.Fault {
		isWrite := call.Op == faulty.Create || call.Op == faulty.Delete || call.Op == faulty.Swap
		if isWrite && allowed.Add(-1) < 0 {
			return faulty.Fault{Outcome: faulty.Refused}
		}
		return faulty.Fault{}
	})
	if err != nil {
		m.done["interrupted sweep"]++
	}
	needed, _ := m.markFully(id)
	m.expectStored(slices.Collect(maps.Keys(needed))...)
}

func (m *model) checkSweep(id manifest.RepoID) {
	var reads atomic.Uint64
	swept, err := m.sweep(id, func(_ context.Context, call faulty.Call) faulty.Fault {
		if call.Op == faulty.Open && strings.HasPrefix(call.Key, id.ManifestPrefix()) {
			reads.Add(1)
		}
		return faulty.Fault{}
	})
	m.must(err)
	m.must(swept.Damage)
	snap := m.latest(id)
	if swept.Keys > 0 && reads.Load() < snap.Seq-snap.Horizon-1 {
		m.done["sweep that used a summary to free keys"]++
	}
	needed, namesSource := m.markFully(id)
	equal(m.server, "the pin is still needed", snap.NeedsPin(), namesSource)
	m.expectStored(slices.Collect(maps.Keys(needed))...)
	for _, key := range m.keys(id.Prefix()) {
		if epoch, ok := manifest.EpochOf(key); ok && epoch < snap.Epoch {
			equal(m.server, "the sweep had to keep "+key, needed[key], true)
		}
	}
}

// markFully returns the keys, in any repository, that a repository's retained and pinned manifests need.
func (m *model) markFully(id manifest.RepoID) (needed map[string]bool, namesSource bool) {
	needed = map[string]bool{}
	mark := func(link manifest.Link) *snapshot.Snapshot {
		snap, err := snapshot.Load(m.ctx, m.Registry.Blobs, id, link)
		m.must(err)
		needed[link.Key(id)] = true
		for _, value := range snap.Values() {
			needed[value.Key()] = true
			namesSource = namesSource || value.Repo != id
		}
		return snap
	}
	latest := m.latest(id)
	for snap := mark(latest.Link); snap.Seq > latest.Horizon; {
		snap = mark(snap.Ancestors[0])
	}
	pins, err := m.Registry.Blobs.Pins(m.ctx, id, "")
	m.must(err)
	for _, pin := range pins {
		if m.latest(pin.Holder).NeedsPin() {
			mark(pin.Manifest)
		}
	}
	return needed, namesSource
}
