package auditlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
)

func TestChangesAreBatchedAndAnIdleNodeMakesNoCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := newStore(t, manifest.Version2)
		n, other := newNode(t, shared), newNode(t, shared)
		n.Start()
		id := manifest.NewRepoID()
		n.publish(id, pushBy("ana"), manifest.Transaction{Action: manifest.Merge}, pushBy("bo"))
		n.wantUsers("bo", "ana")
		other.wantUsers()
		time.Sleep(batchDelay + time.Millisecond)
		other.wantUsers("bo", "ana")

		n.takeCalls()
		for range 200 {
			n.publish(id, pushBy("cy"))
			time.Sleep(50 * time.Millisecond)
		}
		time.Sleep(time.Minute)
		if calls, _ := n.takeCalls(); calls["create segments"] > 6 || len(other.readAll(Query{User: "cy", Limit: 1000})) != 200 {
			t.Errorf("200 pushes in 10 s made the calls %v", calls)
		}
		time.Sleep(time.Hour)
		if calls, total := n.takeCalls(); total != 0 {
			t.Errorf("an idle node made the calls %v", calls)
		}

		n.publish(id, pushBy("di"))
		n.Close()
		if len(other.readAll(Query{User: "di", Limit: 1})) != 1 {
			t.Error("a node that stopped left its last change out")
		}
	})
}

func TestAnEventIsDurableWhenRecordReturnsAndNamesTheRequestsCaller(t *testing.T) {
	shared := newStore(t, manifest.Version2)
	n := newNode(t, shared)
	ctx, hangUp := context.WithCancel(t.Context())
	ctx, request := trace.Begin(ctx)
	request.SetCaller("ana", "id")
	request.SetAddress("192.0.2.1")
	hangUp()
	must(t, n.Record(ctx, Event{Action: "grant-add", Users: []string{"bo"}, Details: map[string]string{"access": "read", "ref": ""}}))
	if calls, _ := n.takeCalls(); calls["create segments"] != 1 || calls["flush"] != 1 {
		t.Errorf("got the calls %v", calls)
	}
	other := newNode(t, shared)
	want := manifest.Actor{User: "ana", Credential: "id", Address: "192.0.2.1", Request: request.ID}
	for _, user := range []string{"ana", "bo"} {
		got := other.readAll(Query{User: user, Limit: 10})
		if len(got) != 1 || got[0].Actor() != want || !maps.Equal(got[0].Event.Details, map[string]string{"access": "read"}) {
			t.Errorf("%s: got %v", user, describe(got))
		}
	}
}

func TestAnEventThatCannotBeStoredIsLoggedAndStoredLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := newStore(t, manifest.Version2)
		n := newNode(t, shared)
		n.setFault(func(ctx context.Context, _ faulty.Call) faulty.Fault {
			<-ctx.Done()
			return faulty.Fault{Outcome: faulty.Refused}
		})
		began := time.Now()
		n.TryRecord(t.Context(), Event{Action: "token-revoke", Target: "token:abc", Actor: manifest.Actor{User: "ana"}})
		if took := time.Since(began); took != tryRecordTimeout || !strings.Contains(n.logged.String(), "target=token:abc") {
			t.Errorf("it took %v, and logged %q", took, n.logged.String())
		}
		n.setFault(func(context.Context, faulty.Call) faulty.Fault { return faulty.Fault{Outcome: faulty.Refused} })
		if err := n.Record(t.Context(), eventBy("bo")); !errors.Is(err, ErrNotRecorded) {
			t.Errorf("got %v", err)
		}
		n.Start()
		time.Sleep(time.Minute)
		n.setFault(nil)
		time.Sleep(2 * batchDelay)
		newNode(t, shared).wantUsers("bo", "ana")
	})
}

func TestAQueueFullOfChangesStillTakesEvents(t *testing.T) {
	n := newNode(t, newStore(t, manifest.Version2))
	n.queue.size = maxQueuedChanges
	n.publish(manifest.NewRepoID(), pushBy("ana"))
	must(t, n.Record(t.Context(), eventBy("bo")))
	n.wantUsers("bo")
}

func TestAnEntryHasNoFreeTextAndABoundedListOfRefs(t *testing.T) {
	n := newNode(t, newStore(t, manifest.Version2))
	n.registry.RaiseVersion(manifest.Version2)
	push := pushBy("ana")
	push.Options = []string{"ci.variable=SECRET"}
	push.Check = manifest.Check{Name: "build", URL: "https://ci.invalid/?key=SECRET", Description: "SECRET"}
	push.Review = manifest.Review{State: "approved", Note: "SECRET"}
	for i := range 5000 {
		push.Updates = append(push.Updates, manifest.Update{Ref: fmt.Sprint("refs/heads/\xff", i)})
	}
	push.Updates = append(push.Updates, manifest.Update{Ref: "refs/heads/main"})
	n.publish(manifest.NewRepoID(), push)
	must(t, n.writeQueue(t.Context()))

	listed, err := n.store.ListPage(t.Context(), keys.AuditSegmentPrefix, "", 1)
	must(t, err)
	data, err := store.Read(t.Context(), n.store, listed[0].Key, maxSegmentSize)
	must(t, err)
	if bytes.Contains(data, []byte("SECRET")) || !bytes.Contains(data, []byte("build")) {
		t.Errorf("the segment is %q", data)
	}
	change := n.readAll(Query{Limit: 1})[0].Change
	updates := change.Transaction.Updates
	if len(updates) != maxUpdates || change.Omitted != 4901 || updates[0] != push.Updates[0] || updates[maxUpdates-1].Ref != "refs/heads/main" {
		t.Errorf("got %d updates, and %d omitted", len(updates), change.Omitted)
	}
}

func TestAStoreOfFormat1GetsNoKeysAndItsHistoryIsCopiedAfterTheUpgrade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := newStore(t, manifest.Version1)
		n := newNode(t, shared)
		latest := n.publish(manifest.NewRepoID(), pushBy("ana"))
		must(t, n.Record(t.Context(), eventBy("bo")))
		time.Sleep(time.Minute)
		must(t, n.FillGaps(t.Context(), latest))
		if calls, _ := n.takeCalls(); calls["create segments"]+calls["swap checked"] != 0 {
			t.Errorf("got the calls %v", calls)
		}
		must(t, census.RaiseFormat(t.Context(), shared, manifest.Version2))
		must(t, n.Record(t.Context(), eventBy("cy")))
		must(t, n.FillGaps(t.Context(), latest))
		n.wantUsers("cy", "ana")
	})
}
