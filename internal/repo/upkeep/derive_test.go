package upkeep_test

import (
	"context"
	"crypto/rand"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/blobs"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/repair"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// runInFormat1 is run on a store that has format 1.
func runInFormat1(t *testing.T, work func(server, *faulty.Store)) {
	t.Helper()
	s := faulty.New(storetest.NewMemory(), func() {})
	if err := census.RaiseFormat(t.Context(), s, manifest.Version1); err != nil {
		t.Fatal(err)
	}
	runAt(t, s, 0, func(node server) { work(node, s) })
}

// addLargePack gives app a branch whose pack is large and counts as repacked, so that it can have every derived value.
func (s server) addLargePack(branch string) manifest.Pack {
	s.t.Helper()
	content := make([]byte, 1100<<10)
	rand.Read(content)
	change := repotest.CreateBranch(branch, repotest.NewCommit(string(content)))
	repo := s.Registry.Repo(s.open(app).Repo)
	s.must(failure(repo.Publish(s.ctx, change)))
	marked, err := repo.Publish(s.ctx, publish.Change{Apply: func(_ context.Context, draft *publish.Draft) error {
		draft.Packs[len(draft.Packs)-1].Repacked = true
		draft.Commit(manifest.Transaction{Action: manifest.Repack})
		return nil
	}})
	s.must(err)
	return marked.Packs[len(marked.Packs)-1]
}

// lacking waits for the background jobs, and then counts the packs that lack a derived value.
func (s server) lacking(name string) int {
	s.t.Helper()
	synctest.Wait()
	return len(slices.DeleteFunc(slices.Clone(s.open(name).Packs), func(p manifest.Pack) bool { return !blobs.LacksDerived(p) }))
}

func (s server) upgrade() {
	s.t.Helper()
	s.must(failure(s.Upkeep.Upgrade(s.ctx)))
}

func (s server) repair(name string) {
	s.t.Helper()
	report, err := s.Repair.InspectNamed(s.ctx, name, repair.Request{Progress: io.Discard})
	s.must(err)
	s.must(failure(report.Apply(s.ctx)))
}

func TestAnUpgradeAddsDerivedValuesWithoutAPush(t *testing.T) {
	runInFormat1(t, func(s server, _ *faulty.Store) {
		s.create(app)
		s.addLargePack("main")
		s.fork()
		s.round()
		equal(s, "packs that lack values in format 1", s.lacking(app), 1)
		equal(s, "version before the upgrade", s.open(app).Version, manifest.Version1)

		s.upgrade()
		for _, name := range []string{app, fork} {
			equal(s, "packs that lack values", s.lacking(name), 0)
			equal(s, "version", s.open(name).Version, manifest.Version2)
		}
		// The fork's values must outlast its source's.
		s.delete(app)
		s.gc(app, 0)
		equal(s, "problems", s.problems(fork), "")
		equal(s, "derived values", len(s.open(fork).Packs[0].Derived()), 3)
	})
}

func TestThePatrolOfAnotherNodeNoticesAnUpgrade(t *testing.T) {
	runInFormat1(t, func(s server, shared *faulty.Store) {
		s.create(app)
		s.addLargePack("main")
		s.must(census.RaiseFormat(s.ctx, shared, manifest.Version2)) // The node that did this has died.
		s.round()
		equal(s, "packs that lack values", s.lacking(app), 0)
	})
}

func TestANodeThatMissedTheUpgradeContinuesInVersion2(t *testing.T) {
	runInFormat1(t, func(s server, shared *faulty.Store) {
		s.create(app)
		pushing, forking := start(s.t, shared), start(s.t, shared)
		pushing.push(app, "before")
		s.addLargePack("main")
		s.upgrade()
		equal(s, "packs that lack values", s.lacking(app), 0)

		equal(s, "version of a child", pushing.push(app, "after").Version, manifest.Version2)
		equal(s, "version of a fork", forking.fork().Version, manifest.Version2)
	})
}

func TestASweepDuringDerivingLeavesNoValueMissing(t *testing.T) {
	runInFormat1(t, func(s server, shared *faulty.Store) {
		s.create(app)
		s.addLargePack("main")
		// The sweep comes when the other values are stored, and only the table is still to be.
		var swept atomic.Bool
		shared.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
			if call.Op == faulty.Create && strings.Contains(call.Key, keys.BlocksPrefix) && !swept.Swap(true) {
				time.Sleep(time.Second)
				s.gc(app, 0)
			}
			return faulty.Fault{}
		})
		s.upgrade()
		time.Sleep(time.Minute)
		equal(s, "a sweep ran", swept.Load(), true)
		equal(s, "packs that lack values", s.lacking(app), 0)
		equal(s, "problems", s.problems(app), "")
	})
}

func TestAPackThatCannotBeReadIsTriedOnlyOnceAnHour(t *testing.T) {
	runInFormat1(t, func(s server, shared *faulty.Store) {
		s.create(app)
		bad := manifest.Value{Kind: manifest.KindPack, Blob: s.addLargePack("bad").Data}
		s.addLargePack("good")
		s.damageValue(corrupt, bad.Key())
		cold := start(s.t, shared)
		failures := func() int { return strings.Count(cold.log.String(), "job=derive") }

		cold.upgrade()
		equal(s, "packs that lack values", cold.lacking(app), 1)
		cold.logged(bad.Key())
		cold.round()
		synctest.Wait()
		equal(s, "failures", failures(), 1)

		time.Sleep(time.Hour)
		cold.round()
		synctest.Wait()
		equal(s, "failures after an hour", failures(), 2)
	})
}

func TestADamagedDerivedValueIsDroppedAndAddedAgain(t *testing.T) {
	eachDamageKind(t, func(t *testing.T, h damageKind) {
		run(t, func(s server, _ *storetest.Memory) {
			s.create(app)
			s.addLargePack("main")
			s.round()
			equal(s, "packs that lack values", s.lacking(app), 0)
			whole := s.open(app).Packs[0]
			for _, value := range whole.Derived() {
				s.damageValue(h, value.Key())
				equal(s, "the check names "+value.Key(), strings.Contains(s.problems(app), value.Key()), true)
				s.repair(app)
				synctest.Wait()
				equal(s, "the pack", s.open(app).Packs[0], whole) // In one epoch, the values get the same keys.
				equal(s, "problems", s.problems(app), "")
			}
		})
	})
}

func TestARebuiltPointerLeavesOutADamagedDerivedValue(t *testing.T) {
	run(t, func(s server, memory *storetest.Memory) {
		id := s.create(app).Repo
		s.addLargePack("main")
		s.round()
		equal(s, "packs that lack values", s.lacking(app), 0)
		s.damageValue(corrupt, s.keys(keys.GraphPrefix)[0])
		s.damageRecord(missing, memory, id.PointerKey())

		cold := start(s.t, memory)
		cold.repair(app)
		equal(s, "problems", cold.problems(app), "")
		cold.round()
		equal(s, "packs that lack values after a round", cold.lacking(app), 0)
		equal(s, "problems after a round", cold.problems(app), "")
	})
}
