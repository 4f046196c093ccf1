package forks

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
)

// testFork is a fork on a node of its own.
type testFork struct {
	*repotest.Node
	Index
	t *testing.T
}

func newTestFork(t *testing.T, lifetime time.Duration) (testFork, *snapshot.Snapshot) {
	node := repotest.NewNode(t)
	f := testFork{node, Index{node.Registry}, t}
	state := f.change(func(draft *publish.Draft) {
		draft.Origin.Repo = manifest.NewRepoID()
		draft.Expires = manifest.At(time.Now().Add(lifetime))
		draft.Commit(manifest.Transaction{Action: manifest.Fork})
	})
	disktest.Must(t, f.Update(t.Context(), state))
	return f, state
}

func (f testFork) change(apply func(*publish.Draft)) *snapshot.Snapshot {
	return f.Publish(publish.Change{Apply: func(_ context.Context, draft *publish.Draft) error {
		apply(draft)
		return nil
	}})
}

func (f testFork) undelete() *snapshot.Snapshot {
	return f.change(func(draft *publish.Draft) {
		draft.Tombstone = manifest.Tombstone{}
		draft.Expires = 0
		draft.Commit(manifest.Transaction{Action: manifest.Undelete})
	})
}

func (f testFork) count(prefix string) (n int) {
	for _, err := range f.Store.List(f.t.Context(), prefix) {
		disktest.Must(f.t, err)
		n++
	}
	return n
}

func (f testFork) expirer() *Expirer {
	return NewExpirer(f.NewPeer().Registry, slog.New(slog.DiscardHandler))
}

func TestANodeThatStartsDeletesOnlyWhatHasExpired(t *testing.T) {
	for lifetime, live := range map[time.Duration]bool{-48 * time.Hour: false, time.Minute: true} {
		f, _ := newTestFork(t, lifetime)
		disktest.Must(t, f.expirer().Poll(t.Context()))
		if f.Latest().Live() != live || (f.count(keys.ExpiryPrefix) == 1) != live {
			t.Errorf("with a lifetime of %s, the fork is %+v and has %d expiries", lifetime, f.Latest().Tombstone, f.count(keys.ExpiryPrefix))
		}
	}
}

func TestAKeyAloneDeletesNoFork(t *testing.T) {
	f, _ := newTestFork(t, time.Hour)
	stray := expiry{manifest.At(time.Now().Add(-time.Second)), f.Repo.ID}
	disktest.Must(t, f.Store.Create(t.Context(), stray.key(), store.Bytes(nil)))
	disktest.Must(t, f.expirer().Poll(t.Context()))
	if !f.Latest().Live() || f.count(stray.key()) != 0 || f.count(keys.ExpiryPrefix) != 1 {
		t.Errorf("the fork is %+v, and has %d expiries", f.Latest().Tombstone, f.count(keys.ExpiryPrefix))
	}
}

func TestAFailedDeletionIsTriedAgain(t *testing.T) {
	f, _ := newTestFork(t, -time.Hour)
	expirer := NewExpirer(f.Node.Registry, slog.New(slog.DiscardHandler))
	f.Refuse(faulty.Create)
	if expirer.Poll(t.Context()) == nil {
		t.Fatal("the poll did not fail")
	}
	f.Store.StopFaults()
	disktest.Must(t, expirer.Poll(t.Context()))
	if f.Latest().Live() {
		t.Error("the fork is live")
	}
}

func TestAnOutdatedStateDoesNotDeleteAnUndeletedFork(t *testing.T) {
	f, expired := newTestFork(t, -time.Second)
	_, err := f.DeleteIfExpired(t.Context(), expired)
	disktest.Must(t, err)
	if f.count(keys.ExpiryPrefix) != 0 {
		t.Error("the deleted fork still has its expiry")
	}
	f.undelete()

	if state, err := f.DeleteIfExpired(t.Context(), expired); err != nil || !state.Live() {
		t.Errorf("the fork was deleted again: %v", err)
	}
	disktest.Must(t, f.Update(t.Context(), expired))
	disktest.Must(t, f.expirer().Poll(t.Context()))
	if !f.Latest().Live() || f.count(keys.ExpiryPrefix) != 0 {
		t.Errorf("the fork is %+v, and has %d expiries", f.Latest().Tombstone, f.count(keys.ExpiryPrefix))
	}
}

func TestTheSlotsCoverTheirTimeAndLittleElse(t *testing.T) {
	from := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(-time.Millisecond)
	prefixes := windowsBetween(from, from.Add(3*time.Minute))
	for offset, want := range map[time.Duration]bool{-5 * time.Minute: false, 0: true, time.Minute: true, 3 * time.Minute: true, 8 * time.Minute: false} {
		key := expiry{time: manifest.At(from.Add(offset))}.key()
		if got := slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }); got != want {
			t.Errorf("%v cover %s: %t", prefixes, key, got)
		}
	}
}
