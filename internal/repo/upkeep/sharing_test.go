package upkeep_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/record"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

var repositories = flag.Int("upkeep.repositories", 600, "the number of repositories in the tests of the patrol's cost")

const (
	// part is how many repositories a node takes at a time.
	part = 256
	// pollCalls is the most calls that a node makes in an hour with nothing to do.
	pollCalls = 3*24 + 6
)

var live manifest.Tombstone

func emptied() manifest.Tombstone {
	return manifest.Tombstone{Time: manifest.At(time.Now()), Emptied: true}
}

func (c *cluster) completeRound(m *member) upkeep.CompleteRound {
	c.t.Helper()
	round, err := m.LastCompleteRound(c.t.Context())
	c.must(err)
	return round
}

func TestARoundCostsTheSameOnAnyNumberOfNodes(t *testing.T) {
	for nodes, format := range map[int]manifest.Version{1: manifest.Version2, 4: manifest.Version1} {
		runCluster(t, format, func(c *cluster) {
			n := *repositories
			ids := c.seed("team", n, live)
			c.memory.Lose(names.Key("team/app7"))
			c.visitTime = 25 * time.Minute / time.Duration(n)
			var members []*member
			for range nodes {
				m := c.join()
				m.Hooks.Cached = func() []manifest.RepoID { return ids }
				m.StartPatrol()
				members = append(members, m)
			}
			time.Sleep(time.Hour)

			calls, total := c.takeCalls()
			c.t.Logf("%d repositories on %d nodes: %d calls, %v", n, nodes, total, calls)
			parts := n/part + 1
			c.within("calls", total, 3*n, 3*n+20*parts+nodes*(pollCalls+parts+40))
			c.within("listings", calls[faulty.List], 1, 4*n/1000+1)
			visited, visits := c.takeVisits()
			c.within("repositories visited", visited, n, n)
			c.within("visits", visits, n, n)
			for _, m := range members {
				c.within("one node's visits", c.visitsBy(m), 0, n-min(nodes-1, 1))
				c.within("one node's count of damage", m.LastRound().Damaged, 1, 1)
			}

			c.patrols(1)
			time.Sleep(period - time.Hour)
			_, visits = c.takeVisits()
			c.within("visits in the rest of the period, though a node has started", visits, 0, 0)
			time.Sleep(time.Hour)
			_, visits = c.takeVisits()
			c.within("visits in the next period", visits, n, n)
		})
	}
}

func TestAnotherNodeFinishesTheRoundOfOneThatEnds(t *testing.T) {
	for name, end := range map[string]func(*member){"stops": (*member).Close, "dies": (*member).die} {
		t.Run(name, func(t *testing.T) {
			runCluster(t, manifest.Version2, func(c *cluster) {
				const n = part + 20
				c.seed("team", n, live)
				c.visitTime = time.Second
				first := c.patrols(1)[0]
				for c.visitsBy(first) < part+10 {
					time.Sleep(time.Second)
				}
				end(first)
				second := c.join()
				c.within("complete rounds", countIf(c.completeRound(second) != upkeep.CompleteRound{}), 0, 0)
				second.StartPatrol()
				time.Sleep(11 * time.Minute)
				visited, _ := c.takeVisits()
				c.within("repositories visited", visited, n, n)
				c.within("visits by the second node", c.visitsBy(second), n-part, n-part)
				c.within("complete rounds", countIf(c.completeRound(second).Format == manifest.Version2), 1, 1)
			})
		})
	}
}

func countIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func TestTheRoundGoesOnWhicheverCallANodeDiesAt(t *testing.T) {
	for last, died := int64(1), true; died; last++ {
		runCluster(t, manifest.Version2, func(c *cluster) {
			c.seed("team", 2, live)
			first := c.join()
			var swaps atomic.Int64
			first.connection.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
				if call.Op == faulty.Swap && swaps.Add(1) == last {
					return faulty.Fault{Outcome: faulty.ReplyLost, Crash: true}
				}
				return faulty.Fault{}
			})
			first.StartPatrol()
			time.Sleep(5 * time.Minute)
			died = first.connection.Crashed()
			second := c.patrols(1)[0]
			time.Sleep(11 * time.Minute)
			visited, visits := c.takeVisits()
			c.within(fmt.Sprint("repositories visited after swap ", last), visited, 2, 2)
			c.within("visits", visits, 2, 4)
			c.within("complete rounds", countIf(c.completeRound(second).Format == manifest.Version2), 1, 1)
		})
	}
}

func TestDamageToThePatrolsRecordsOnlyRepeatsWork(t *testing.T) {
	for _, key := range []string{keys.PatrolSchedule, keys.PatrolPrefix + "2"} {
		eachDamageKind(t, func(t *testing.T, kind damageKind) {
			runCluster(t, manifest.Version2, func(c *cluster) {
				const n = part + 1
				c.seed("team", n, live)
				c.visitTime = time.Second
				m := c.patrols(1)[0]
				for c.visitsBy(m) == 0 {
					time.Sleep(time.Second)
				}
				c.memory.Lose(key)
				if kind == corrupt {
					c.must(failure(c.memory.Swap(c.t.Context(), key, store.Absent, []byte("rot"))))
				}
				time.Sleep(time.Hour)
				visited, visits := c.takeVisits()
				c.within("repositories visited", visited, n, n)
				c.within("visits", visits, n+1, 2*n)
				c.within("complete rounds", countIf(c.completeRound(m).Format == manifest.Version2), 1, 1)
			})
		})
	}
}

func TestANodePatrolsAloneIfTheScheduleIsOfANewerRelease(t *testing.T) {
	runCluster(t, manifest.Version2, func(c *cluster) {
		c.seed("team", 2, live)
		c.must(record.Replace(c.t.Context(), c.memory, keys.PatrolSchedule, map[string]bool{"future": true}))
		c.patrols(1)
		time.Sleep(2*period + time.Hour)
		_, visits := c.takeVisits()
		c.within("visits", visits, 4, 4)
	})
}

func TestANodeWithAWrongClockLeavesTheRoundsToOthers(t *testing.T) {
	runCluster(t, manifest.Version2, func(c *cluster) {
		c.seed("team", 2, live)
		healthy := c.patrols(1)[0]
		time.Sleep(time.Hour)
		// Nodes in one test share a clock, so this node sees the store's as wrong, by a little over the limit.
		wrong := c.join()
		wrong.clock.ahead.Store(int64(-upkeep.MaxSkew - time.Second))
		wrong.StartPatrol()
		time.Sleep(3 * period)
		c.within("visits by the node with the wrong clock", c.visitsBy(wrong), 0, 0)
		c.within("visits by the other", c.visitsBy(healthy), 8, 8)
		c.within("paused there", countIf(wrong.LastRound().SweepsPaused), 1, 1)
		c.within("paused elsewhere", countIf(healthy.LastRound().SweepsPaused), 0, 0)
		healthy.die()
		time.Sleep(period)
		c.within("its visits once it is alone", c.visitsBy(wrong), 2, 2)
	})
}

func TestARepositoryThatIsGoneCostsAlmostNothing(t *testing.T) {
	runCluster(t, manifest.Version2, func(c *cluster) {
		n := min(*repositories/2, 2000)
		c.seed("team", n, emptied())
		c.patrols(1)
		time.Sleep(period)
		_, visits := c.takeVisits()
		c.within("visits in the first round", visits, n, n)
		c.takeCalls()
		time.Sleep(time.Hour)
		_, total := c.takeCalls()
		c.t.Logf("%d repositories that are gone: %d calls", n, total)
		c.within("calls in the second round", total, 1, n/2+pollCalls+40)
	})
}

func TestAnIdleRepositoryCostsFiveCalls(t *testing.T) {
	runCluster(t, manifest.Version2, func(c *cluster) {
		const n = 50
		sweeper := c.join()
		for _, id := range c.seed("team", n, live) {
			c.must(failure(sweeper.Sweep(c.t.Context(), sweeper.registry.Repo(id), upkeep.SweepRequest{Retain: upkeep.Forever})))
		}
		time.Sleep(period)
		c.takeCalls()
		c.must(failure(c.join().PatrolOnce(c.t.Context())))
		_, total := c.takeCalls()
		c.within("calls", total, 5*n, 5*n+20)
	})
}

func TestALateUploadToARepositoryThatIsGoneIsStillSwept(t *testing.T) {
	runCluster(t, manifest.Version2, func(c *cluster) {
		id := c.seed("team", 1, emptied())[0]
		m := c.join()
		c.must(m.SetRetention(c.t.Context(), 0))
		m.StartPatrol()
		time.Sleep(10 * time.Second)
		c.must(c.memory.Create(c.t.Context(), id.Prefix()+"packs/0-late", store.Bytes(nil)))
		time.Sleep(65 * 4 * time.Second)
		c.within("packs", len(c.stored("/packs/")), 0, 0)
		c.within("visits", c.visitsBy(m), 2, 5)
	})
}

func TestARoundIsCompleteOnlyIfEveryHookSucceeded(t *testing.T) {
	runCluster(t, manifest.Version2, func(c *cluster) {
		ids := c.seed("team", 2, live)
		gone := c.seed("old", 1, emptied())[0]
		c.memory.Lose(ids[0].PointerKey())
		var mended atomic.Bool
		var expiries atomic.Int64
		m := c.join()
		m.Hooks.Visit = append(m.Hooks.Visit, func(_ context.Context, snap *snapshot.Snapshot) error {
			if snap.Repo == gone && !mended.Load() {
				return errors.New("refused")
			}
			return nil
		})
		m.Hooks.Expire = func(context.Context, func(time.Duration) manifest.Time) error {
			expiries.Add(1)
			return nil
		}
		m.StartPatrol()
		time.Sleep(time.Hour)
		c.within("complete rounds", countIf(c.completeRound(m) != upkeep.CompleteRound{}), 0, 0)

		mended.Store(true)
		asked := time.Now()
		c.must(m.RequestRound(c.t.Context()))
		time.Sleep(time.Second)
		if got, want := c.completeRound(m), (upkeep.CompleteRound{Began: asked.UTC(), Format: manifest.Version2, Unreadable: 1}); got != want {
			c.t.Fatalf("got %+v, want %+v", got, want)
		}
		c.within("visits", c.visitsBy(m), 4, 4)
		c.within("calls of Expire", int(expiries.Load()), 2, 2)
	})
}

func TestEveryNodeNoticesAnUpgradeAndOneRoundFollows(t *testing.T) {
	runCluster(t, manifest.Version1, func(c *cluster) {
		c.seed("team", 2, live)
		members := c.patrols(3)
		time.Sleep(time.Hour)
		c.within("format of the round", int(c.completeRound(members[0]).Format), 1, 1)
		c.must(failure(members[0].Upgrade(c.t.Context())))
		time.Sleep(5 * time.Minute)
		for _, m := range members {
			c.within("a node's format", int(m.registry.Version()), 2, 2)
		}
		c.within("format of the round", int(c.completeRound(members[0]).Format), 2, 2)
		_, visits := c.takeVisits()
		c.within("visits", visits, 4, 4)
	})
}

func TestEveryNodeDropsAPurgedRepositoryFromItsCaches(t *testing.T) {
	run(t, func(s server, memory *storetest.Memory) {
		id := s.create(app).Repo
		others := []server{start(s.t, memory), start(s.t, memory), start(s.t, memory)}
		for i, other := range others {
			other.push(app, fmt.Sprint("secret", i))
			other.Upkeep.StartPatrol()
		}
		time.Sleep(period / 2)
		for _, other := range others {
			equal(other, "cached before", slices.Contains(other.Registry.Blobs.CachedRepos(), id), true)
		}
		s.delete(app)
		s.gc(app, 0)
		time.Sleep(period)
		for _, other := range others {
			equal(other, "cached after", slices.Contains(other.Registry.Blobs.CachedRepos(), id), false)
		}
	})
}
