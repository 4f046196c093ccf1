package auditlog

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
)

// patrol calls FillGaps with the state that the node reads from the store.
func (n *node) patrol(id manifest.RepoID) error {
	latest, err := n.registry.Repo(id).Latest(n.t.Context())
	if err != nil {
		return err
	}
	return n.FillGaps(n.t.Context(), latest)
}

func TestEveryChangeIsInTheLogOnceWhateverNodesLose(t *testing.T) {
	for seed := range uint64(3) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			shared := newStore(t, manifest.Version2)
			nodes := []*node{newNode(t, shared), newNode(t, shared)}
			ids := []manifest.RepoID{manifest.NewRepoID(), manifest.NewRepoID()}
			var want []string
			for step := range 150 {
				time.Sleep([]time.Duration{time.Millisecond, time.Second, 40 * time.Minute}[r.IntN(3)])
				i := r.IntN(len(nodes))
				n, id := nodes[i], ids[r.IntN(len(ids))]
				switch roll := r.IntN(20); {
				case roll < 2:
					nodes[i] = newNode(t, shared)
				case roll < 6:
					must(t, n.writeQueue(t.Context()))
				case roll < 8:
					n.setFault(faulty.Random(rand.New(rand.NewPCG(seed, uint64(step))), faulty.Rates{Refused: 100}))
					if err := n.patrol(id); err != nil && !errors.Is(err, store.ErrUnavailable) {
						t.Fatal(err)
					}
					n.setFault(nil)
				case roll < 10:
					n.publish(id, manifest.Transaction{Action: manifest.Merge})
				default:
					want = append(want, fmt.Sprint("first", step), fmt.Sprint("second", step))
					n.publish(id, pushBy(want[len(want)-2]), pushBy(want[len(want)-1]))
				}
			}
			for _, id := range ids {
				must(t, nodes[0].patrol(id))
			}
			must(t, nodes[1].writeQueue(t.Context()))
			slices.Reverse(want)
			newNode(t, shared).wantUsers(want...)
		})
	}
}

func TestAChangeWhoseOutcomeWasUnknownIsFilledIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := newStore(t, manifest.Version2)
		n := newNode(t, shared)
		id := manifest.NewRepoID()
		n.publish(id, pushBy("ana"))
		n.setFault(func(_ context.Context, call faulty.Call) faulty.Fault {
			if call.Op == faulty.Swap {
				return faulty.Fault{Outcome: faulty.ReplyLost, Crash: true}
			}
			return faulty.Fault{}
		})
		if _, err := n.tryPublish(id, pushBy("bo")); !errors.Is(err, publish.ErrOutcomeUnknown) {
			t.Fatalf("got %v", err)
		}
		other := newNode(t, shared)
		must(t, other.patrol(id))
		other.wantUsers("bo", "ana")
	})
}

func TestALogWithoutGapsIsCheckedCheaply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const repos, rounds = 10, 50
		shared := newStore(t, manifest.Version2)
		n := newNode(t, shared)
		ids := make([]manifest.RepoID, repos)
		for i := range ids {
			ids[i] = manifest.NewRepoID()
		}
		for range rounds {
			for _, id := range ids {
				n.publish(id, pushBy("ana"))
			}
			must(t, n.writeQueue(t.Context()))
			time.Sleep(time.Minute)
		}
		patrolAll := func(n *node) map[string]int {
			for _, id := range ids {
				must(t, n.patrol(id))
			}
			calls, _ := n.takeCalls()
			return calls
		}
		other := newNode(t, shared)
		if calls := patrolAll(other); calls["create segments"] != 0 || calls["open segments"] != rounds || calls["open manifests"] > 8*repos {
			t.Errorf("the first patrol made the calls %v", calls)
		}
		if calls := patrolAll(other); len(calls) != 1 {
			t.Errorf("the second patrol did more than read the pointers: %v", calls)
		}
		if calls := patrolAll(newNode(t, shared)); calls["load checked"] != repos || calls["swap checked"]+calls["list segments"] != 0 {
			t.Errorf("another node's patrol made the calls %v", calls)
		}
	})
}

func TestAMissingManifestHidesOnlyItselfAndOnlyUntilItIsBack(t *testing.T) {
	shared := newStore(t, manifest.Version2)
	killed := newNode(t, shared)
	id := manifest.NewRepoID()
	var published []*snapshot.Snapshot
	for _, user := range []string{"ana", "bo", "cy", "di"} {
		published = append(published, killed.publish(id, pushBy(user)))
	}
	key := published[2].Link.Key(id)
	data, err := store.Read(t.Context(), shared, key, 1<<20)
	must(t, err)
	must(t, shared.Delete(t.Context(), key))

	n := newNode(t, shared)
	must(t, n.patrol(id))
	n.wantUsers("di", "bo", "ana")
	if !strings.Contains(n.logged.String(), key) {
		t.Errorf("it logged %q", n.logged.String())
	}
	must(t, shared.Create(t.Context(), key, store.Bytes(data)))
	must(t, n.patrol(id))
	n.wantUsers("di", "cy", "bo", "ana")
}

func TestADamagedSegmentIsReportedAndRepairDeletesIt(t *testing.T) {
	n := newNode(t, newStore(t, manifest.Version2))
	must(t, writeSegments(t.Context(), n.store, []Entry{changeAt(1e6, 1, "ana", "team/app"), changeAt(2e6, 2, "bo", "team/app")}))
	listed, err := n.store.ListPage(t.Context(), keys.AuditSegmentPrefix, "", 1)
	must(t, err)
	key := listed[0].Key
	forged, err := encodeSegment([]Entry{changeAt(2e6, 2, "cy", "team/app")})
	must(t, err)
	must(t, damage.ReplaceValue(t.Context(), n.store, key, store.Bytes(forged)))

	page, err := n.Read(t.Context(), Query{Limit: 10})
	if err != nil || len(page.Entries) != 1 || !slices.Equal(page.Damaged, []string{key}) {
		t.Errorf("got %+v, %v", page, err)
	}
	findings, err := n.Inspect(t.Context())
	if err != nil || len(findings) != 1 || findings[0].Key != key {
		t.Fatalf("got %+v, %v", findings, err)
	}
	must(t, findings[0].Fix.Apply(t.Context()))
	if findings, err := n.Inspect(t.Context()); err != nil || len(findings) != 0 {
		t.Errorf("after the repair: %+v, %v", findings, err)
	}
	n.wantUsers("ana")
}

func TestOnlySegmentsFromBeforeTheCutoffExpire(t *testing.T) {
	n := newNode(t, newStore(t, manifest.Version2))
	for i, user := range []string{"ana", "bo", "cy"} {
		must(t, writeSegments(t.Context(), n.store, []Entry{changeAt(manifest.Time(1000+i), i, user, "team/app")}))
	}
	must(t, n.Expire(t.Context(), func(time.Duration) manifest.Time { return -1 << 63 }))
	n.wantUsers("cy", "bo", "ana")
	must(t, n.Expire(t.Context(), func(time.Duration) manifest.Time { return 1001 }))
	n.wantUsers("cy", "bo")
}
