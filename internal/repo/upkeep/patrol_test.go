package upkeep_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

// createAndSupersede returns the first change of a new repository, which a second change has just replaced.
func (s server) createAndSupersede(name string) *snapshot.Snapshot {
	s.t.Helper()
	first := s.create(name)
	s.push(name, "main")
	return first
}

func TestPatrolsSweepOnTimeAndAboutOnceAPeriod(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			run(t, func(s server, memory *storetest.Memory) {
				s.Upkeep.StartPatrol()
				for range nodes - 1 {
					start(s.t, memory).Upkeep.StartPatrol()
				}
				old := s.createAndSupersede(app)
				time.Sleep(retention - time.Minute)
				equal(s, "retained just within the period", s.retains(old), true)
				time.Sleep(period + time.Hour)
				equal(s, "retained after it", s.retains(old), false)
				time.Sleep(2 * retention)
				equal(s, "sweeps of an idle repository", s.open(app).Epoch, 1)
			})
		})
	}
}

func TestAServerThatIsRestartedOftenStillSweeps(t *testing.T) {
	const uptime, downtime = 10 * time.Minute, 50 * time.Minute
	memory := storetest.NewMemory()
	var old *snapshot.Snapshot
	runAt(t, memory, 0, func(s server) {
		s.retain(day)
		old = s.createAndSupersede(app)
	})
	// A start begins no round, so the sweep comes with the first round that is due after the day.
	for clock := time.Duration(0); clock <= day+period; clock += uptime + downtime {
		runAt(t, memory, clock, func(s server) {
			s.Upkeep.StartPatrol()
			time.Sleep(uptime)
			if clock < day || clock == day+period {
				equal(s, fmt.Sprint("retained after ", clock), s.retains(old), clock < day)
			}
		})
	}
}

func TestAServerThatIsMostlyOffSweepsLater(t *testing.T) {
	memory := storetest.NewMemory()
	var old *snapshot.Snapshot
	runAt(t, memory, 0, func(s server) {
		s.retain(day)
		old = s.createAndSupersede(app)
	})
	// Each start counts for one period, of which a day has four.
	for week := range 4 {
		runAt(t, memory, time.Duration(week+1)*7*day, func(s server) {
			s.round()
			equal(s, fmt.Sprint("retained in week ", week), s.retains(old), week < 3)
		})
	}
}

func TestAPatrolThatRetainsNothingSweepsAtOnce(t *testing.T) {
	run(t, func(s server, _ *storetest.Memory) {
		s.retain(0)
		old := s.createAndSupersede(app)
		deleted := s.createAndSupersede(fork)
		s.delete(fork)
		s.Upkeep.StartPatrol()
		time.Sleep(3 * time.Second)
		equal(s, "retained", s.retains(old), false)
		equal(s, "emptied", s.latest(deleted.Repo).Tombstone.Emptied, true)
	})
}

func TestAnExplicitSweepGoesByTheCalendar(t *testing.T) {
	memory := storetest.NewMemory()
	var old, recent *snapshot.Snapshot
	runAt(t, memory, 0, func(s server) {
		old = s.createAndSupersede(app)
		recent = s.open(app)
	})
	runAt(t, memory, retention+day, func(s server) {
		s.push(app, "topic")
		s.round()
		equal(s, "retained by the first patrol", s.retains(old), true)
		s.gc(app, retention)
		equal(s, "the old change is retained", s.retains(old), false)
		equal(s, "the recent change is retained", s.retains(recent), true)
	})
}

func TestThePatrolReportsARepositoryWithoutItsNameOrPointer(t *testing.T) {
	keys := map[string]func(manifest.RepoID) string{
		"name":    func(manifest.RepoID) string { return names.Key(app) },
		"pointer": manifest.RepoID.PointerKey,
	}
	for kind, keyOf := range keys {
		t.Run(kind, func(t *testing.T) {
			eachDamageKind(t, func(t *testing.T, h damageKind) {
				run(t, func(s server, memory *storetest.Memory) {
					s.retain(0)
					id := s.createAndSupersede(app).Repo
					s.upload("large")
					other := s.createAndSupersede("team/other")
					stored := s.keys(id.Prefix())
					intact, err := memory.Load(s.ctx, keyOf(id), store.Absent)
					s.must(err)
					s.damageRecord(h, memory, keyOf(id))

					cold := start(s.t, memory)
					for _, each := range []server{cold, s} {
						equal(each, "the round", each.round(), upkeep.Round{Damaged: 1})
						each.logged("level=ERROR", "a repository is damaged", keyOf(id), "refkeeper repo repair")
					}
					s.expectStored(stored...)
					equal(s, "another repository's history is retained", s.retains(other), false)

					memory.Lose(keyOf(id))
					s.must(failure(memory.Swap(s.ctx, keyOf(id), store.Absent, intact.Data)))
					equal(cold, "the round with the key back", cold.round(), upkeep.Round{})
				})
			})
		})
	}
}

func TestThePatrolReportsAForkWithoutItsListOfLFSObjects(t *testing.T) {
	eachDamageKind(t, func(t *testing.T, h damageKind) {
		run(t, func(s server, memory *storetest.Memory) {
			s.create(app)
			s.upload("large")
			key := manifest.Value{Kind: manifest.KindInheritance, Blob: s.fork().Inheritance}.Key()
			s.damageValue(h, key)
			cold := start(s.t, memory)
			equal(cold, "the round", cold.round(), upkeep.Round{Damaged: 1})
			cold.logged(key)
		})
	})
}

func TestDeletingAndReusingANameIsNoDamage(t *testing.T) {
	run(t, func(s server, _ *storetest.Memory) {
		for range names.MaxPrevious + 2 {
			s.create(app)
			s.delete(app)
		}
		equal(s, "the round", s.round(), upkeep.Round{})
		s.retain(0)
		equal(s, "the round that empties them", s.round(), upkeep.Round{})
		emptied := fmt.Sprint(s.keys(""))
		equal(s, "the round after it", s.serve(period), upkeep.Round{})
		equal(s, "the keys after it", fmt.Sprint(s.keys("")), emptied)
		equal(s, "a warning was logged", strings.Contains(s.log.String(), "level=WARN"), false)
	})
}
