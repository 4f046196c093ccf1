package access_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage/damagetest"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
)

func userKey(name string) string { return fmt.Sprintf("%s%x-", keys.UserPrefix, name) }

func (n node) members(team string) (names []string) {
	n.t.Helper()
	for _, u := range readAll(n.t, 1000, func(after string, limit int) ([]access.User, string, error) {
		return n.Members(n.t.Context(), admin, team, after, limit)
	}) {
		names = append(names, u.Name)
	}
	return names
}

// addTeams changes many records in few changes, by a sign-in with that many groups.
func (n node) addTeams(prefix string, count int) {
	groups := make([]string, count)
	for i := range groups {
		groups[i] = fmt.Sprint(prefix, i)
	}
	n.signInAs(prefix, prefix, groups...)
}

func TestWhicheverWriteOfAChangeFailsAllNodesAgree(t *testing.T) {
	// Two swaps of the recent list, and for each of two users the record, its witness and an index key.
	const writes = 8
	fates := map[string]faulty.Fault{
		"is refused":       {Outcome: faulty.Refused},
		"precedes a crash": {Outcome: faulty.ReplyLost, Crash: true},
		"follows a crash":  {Outcome: faulty.Late, Crash: true, Pause: func() { time.Sleep(100 * time.Millisecond) }},
	}
	for write := range writes {
		for name, fate := range fates {
			t.Run(fmt.Sprintf("write %d %s", write+1, name), func(t *testing.T) {
				onTwoNodes(t, func(t *testing.T, a, b node) {
					a.addUsers("ana", "bo")
					a.addToTeam("core")
					ana, bo := a.tokenFor(admin, "ana"), a.tokenFor(admin, "bo")
					b.allows("[] []", ana, bo)

					a.failFrom(write, fate)
					if _, err := a.AddToTeam(t.Context(), admin, "core", []string{"ana", "bo"}); err == nil {
						t.Fatal("the change was reported as done")
					}
					want, members := "[] [core]", "[ana bo]"
					if write == 0 && fate.Outcome == faulty.Refused {
						want, members = "[] []", "[]"
					}
					time.Sleep(settleTime)
					b.allows(want, ana, bo)
					b.coldNode().allows(want, ana, bo)

					time.Sleep(2 * settleTime)
					if bytes.Contains(b.value(keys.Revocations), []byte("pending")) {
						t.Error("no node finished the change")
					}
					b.allows(want, ana, bo)
					if got := fmt.Sprint(b.members("core")); got != members {
						t.Errorf("the members are %s", got)
					}
					damagetest.Repair(t, b.InspectPeople)
				})
			})
		}
	}
}

func TestAChangeWhoseReplyIsLostIsReportedAsDone(t *testing.T) {
	onTwoNodes(t, func(_ *testing.T, a, _ node) {
		a.addUsers("ana")
		var lost atomic.Bool
		a.faults.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
			if call.Op == faulty.Swap && lost.CompareAndSwap(false, true) {
				return faulty.Fault{Outcome: faulty.ReplyLost}
			}
			return faulty.Fault{}
		})
		a.addUsers("bo")
	})
}

func TestANodeThatStallsInAChangeUndoesNoLaterOne(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b node) {
		a.addUsers("ana")
		token := a.tokenFor(admin, "ana")
		a.addToTeam("core")
		a.faults.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
			if call.Op == faulty.Swap && call.Key == userKey("ana") {
				time.Sleep(time.Minute)
			}
			return faulty.Fault{}
		})
		var stalled sync.WaitGroup
		stalled.Go(func() { a.addToTeam("core", "ana") })
		time.Sleep(time.Second)
		must(t, errorOf(b.RemoveMember(t.Context(), admin, "core", "ana")))
		stalled.Wait()

		b.coldNode().allows("[] []", token)
		if members := b.members("core"); len(members) > 0 {
			t.Errorf("the members are %v", members)
		}
		if stale, err := b.shared.ListPage(t.Context(), keys.MemberIndexPrefix, "", 1); err != nil || len(stale) > 0 {
			t.Errorf("a list left %v and %v", stale, err)
		}
	})
}

func TestConcurrentChangesAndRevocationsAllTakeEffect(t *testing.T) {
	onTwoNodes(t, func(_ *testing.T, a, b node) {
		a.addUsers("ana")
		token := a.tokenFor(admin, "ana")
		var revoked []credential
		var writers sync.WaitGroup
		for i, n := range []node{a, b, a, b, a, b} {
			doomed := n.newToken(admin, 0)
			revoked = append(revoked, doomed)
			writers.Go(func() { n.grant("user:ana", fmt.Sprint("read r/", i)) })
			writers.Go(func() { n.revoke(doomed.id) })
		}
		writers.Wait()
		time.Sleep(settleTime)
		for _, n := range []node{a, b} {
			n.allows("[read r/0 read r/1 read r/2 read r/3 read r/4 read r/5] []", token)
			n.accepts(false, revoked...)
		}
	})
}

func TestANodeLearnsOfAChangeThatTheRecentListNoLongerHas(t *testing.T) {
	for name, forget := range map[string]func(node){
		"it overflows":   func(n node) { n.addTeams("team-", 256) },
		"it is lost":     func(n node) { n.lose(keys.Revocations) },
		"it is replaced": func(n node) { n.lose(keys.Revocations); n.repair(keys.Revocations) },
	} {
		t.Run(name, func(t *testing.T) {
			onTwoNodes(t, func(t *testing.T, a, b node) {
				token := a.tokenFor(admin, "ana", "read *")
				a.addUsers("ana")
				b.accepts(true, token)
				b.down.Store(true)
				must(t, a.disable("ana"))
				forget(a)
				b.down.Store(false)
				time.Sleep(settleTime)
				b.accepts(false, token)
			})
		})
	}
}

func TestTheFirstReleaseRefusesTheRecentListOnceThereIsAUser(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, _ node) {
		requireVersion := func(want int) {
			t.Helper()
			if stored := a.value(keys.Revocations); !bytes.HasPrefix(stored, fmt.Appendf(nil, `{"version":%d,`, want)) {
				t.Fatalf("got %s, want version %d", stored, want)
			}
		}
		token := a.newToken(admin, 0)
		wantCode(t, a.disable("nobody"), fault.NotFound, "")
		requireVersion(1)
		a.addUsers("ana")
		a.revoke(token.id)
		requireVersion(2)
		a.flipMiddle(keys.Revocations)
		a.repair(keys.Revocations)
		requireVersion(2)
	})
}

func TestALostOrDamagedRecordLetsNobodyInAndIsRepaired(t *testing.T) {
	person := access.Person{Issuer: "https://id", Subject: "1"}
	for name, corrupt := range map[string]func(node, string){"lost": node.lose, "damaged": node.flipMiddle} {
		t.Run(name, func(t *testing.T) {
			onTwoNodes(t, func(t *testing.T, a, _ node) {
				must(t, errorOf(a.AddUser(t.Context(), admin, "ana", person)))
				a.addUsers("bo")
				a.addToTeam("core", "bo")
				a.grant("team:core", "read *")
				ana, bo := a.tokenFor(admin, "ana", "read *"), a.tokenFor(admin, "bo")
				must(t, a.disable("ana"))
				link, err := a.shared.KeysPage(t.Context(), keys.LinkPrefix, "", 1)
				must(t, err)
				member, err := a.shared.ListPage(t.Context(), keys.MemberIndexPrefix, "", 1)
				must(t, err)

				for _, key := range []string{link[0], userKey("ana")} {
					corrupt(a, key)
					cold := a.coldNode()
					if _, err := cold.SignIn(t.Context(), person, "ana", nil); !errors.Is(err, store.ErrCorrupt) {
						t.Fatalf("a sign-in without %s got %v", key, err)
					}
					if _, err := cold.authenticate(ana); err == nil || strings.HasPrefix(key, keys.UserPrefix) && !strings.Contains(err.Error(), "repo repair --all") {
						t.Fatalf("a token got %v", err)
					}
					damagetest.Repair(t, cold.InspectPeople, key)
					cold.accepts(false, ana)
					wantCode(t, errorOf(cold.SignIn(t.Context(), person, "ana", nil)), fault.Unauthenticated, "is disabled")
				}

				team := fmt.Sprintf("%s%x-", keys.TeamPrefix, "core")
				corrupt(a, team)
				a.lose(member[0].Key)
				cold := a.coldNode()
				wantCode(t, errorOf(cold.authenticate(bo)), fault.Damaged, team)
				damagetest.Repair(t, cold.InspectPeople, team, member[0].Key)
				time.Sleep(settleTime)
				a.allows("[] [core]", bo)
				if members := a.members("core"); len(members) != 1 {
					t.Errorf("the members are %v", members)
				}
			})
		})
	}
}
