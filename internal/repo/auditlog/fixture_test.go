package auditlog

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/census"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T, format manifest.Version) *storetest.Memory {
	s := storetest.NewMemory()
	must(t, census.RaiseFormat(t.Context(), s, format))
	return s
}

// node is a log and a publisher on a shared store. Its log is not started, so it loses its queue as a killed node does.
type node struct {
	*Log
	t        *testing.T
	registry *publish.Registry
	logged   strings.Builder

	mu sync.Mutex
	// calls counts the calls to the store by their Op and the kind of their key, such as "open manifests".
	calls map[string]int
	fault faulty.Policy
}

func newNode(t *testing.T, shared store.Store) *node {
	n := &node{t: t, calls: map[string]int{}}
	connection := faulty.New(shared, func() {})
	connection.SetPolicy(n.observe)
	disk, err := cache.Open(t.TempDir(), 1<<20)
	must(t, err)
	n.Log = New(connection, slog.New(slog.NewTextHandler(&n.logged, nil)))
	n.registry = publish.NewRegistry(connection, disk)
	n.registry.OnPublish = n.QueuePublished
	t.Cleanup(func() {
		n.Close()
		n.registry.Close()
		must(t, disk.Close())
	})
	return n
}

func (n *node) observe(ctx context.Context, call faulty.Call) faulty.Fault {
	kind := ""
	for _, known := range []string{"segments", "checked", "manifests"} {
		if strings.Contains(call.Key, "/"+known+"/") {
			kind = " " + known
		}
	}
	n.mu.Lock()
	n.calls[string(call.Op)+kind]++
	fault := n.fault
	n.mu.Unlock()
	if fault == nil {
		return faulty.Fault{}
	}
	return fault(ctx, call)
}

func (n *node) setFault(fault faulty.Policy) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.fault = fault
}

func (n *node) takeCalls() (calls map[string]int, total int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer clear(n.calls)
	for _, count := range n.calls {
		total += count
	}
	return maps.Clone(n.calls), total
}

func (n *node) tryPublish(id manifest.RepoID, transactions ...manifest.Transaction) (*snapshot.Snapshot, error) {
	return n.registry.Repo(id).Publish(n.t.Context(), publish.Change{Apply: func(_ context.Context, draft *publish.Draft) error {
		draft.Name = "team/app"
		draft.Transactions = append(draft.Transactions, transactions...)
		return nil
	}})
}

func (n *node) publish(id manifest.RepoID, transactions ...manifest.Transaction) *snapshot.Snapshot {
	n.t.Helper()
	published, err := n.tryPublish(id, transactions...)
	must(n.t, err)
	return published
}

func pushBy(user string) manifest.Transaction {
	return manifest.Transaction{Action: manifest.Push, Actor: manifest.Actor{User: user}}
}

func eventBy(user string) Event { return Event{Action: "user-add", Actor: manifest.Actor{User: user}} }

// readAll follows the cursors to the end of the log, and checks what each page costs.
func (n *node) readAll(query Query) (all []Entry) {
	n.t.Helper()
	for {
		n.takeCalls()
		page, err := n.Read(n.t.Context(), query)
		must(n.t, err)
		if _, calls := n.takeCalls(); calls > 32+3*len(page.Entries) || len(page.Entries) > query.Limit {
			n.t.Fatalf("a page of %d entries for %+v took %d calls", len(page.Entries), query, calls)
		}
		all = append(all, page.Entries...)
		if page.Next == "" {
			return all
		}
		query.After = page.Next
	}
}

// wantUsers checks who made the changes of the whole log, newest first.
func (n *node) wantUsers(want ...string) {
	n.t.Helper()
	var got []string
	for _, entry := range n.readAll(Query{Limit: 100}) {
		got = append(got, entry.Actor().User)
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("the log has changes by %q, want %q", got, want)
	}
}

func changeAt(t manifest.Time, seq int, user, repository string) Entry {
	return Entry{Time: t, Change: &Change{Name: repository, Seq: uint64(seq), Transaction: pushBy(user)}}
}

func describe(entries []Entry) (lines []string) {
	for _, entry := range entries {
		lines = append(lines, fmt.Sprint(entry.position(), entry.users(), entry.repos()))
	}
	return lines
}
