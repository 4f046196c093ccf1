package snapshot_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

func TestASnapshotShowsNothingThatWasPublishedAfterIt(t *testing.T) {
	node := repotest.NewNode(t)
	first := node.Push("main")

	second := node.Push("topic")

	repotest.WantBranches(t, first, "main")
	repotest.WantBranches(t, second, "main", "topic")
	topic := repotest.NewCommit("topic")
	if !repotest.Holds(t, second, topic) {
		t.Error("the second snapshot lacks its own commit")
	}
	if repotest.Holds(t, first, topic) {
		t.Error("the first snapshot finds a later commit in the node's cache")
	}
}

func TestAnEarlierStateIsFoundByItsNumber(t *testing.T) {
	node := repotest.NewNode(t)
	for _, branch := range []string{"a", "b", "c", "d", "e"} {
		node.Push(branch)
	}
	latest := node.Latest()

	third, err := latest.At(t.Context(), 3)

	disktest.Must(t, err)
	repotest.WantBranches(t, third, "a", "b", "c")
	if _, err := latest.At(t.Context(), 6); !errors.Is(err, snapshot.ErrNotRetained) {
		t.Errorf("a change that is yet to come: got %v, want ErrNotRetained", err)
	}
}

func TestAnEarlierStateIsFoundByATimeAtWhichItWasCurrent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := repotest.NewNode(t)
		start := time.Now()
		for _, branch := range []string{"a", "b", "c", "d", "e"} {
			node.Push(branch)
			time.Sleep(time.Hour)
		}
		latest := node.Latest()

		then, err := latest.AsOf(t.Context(), manifest.At(start.Add(150*time.Minute)))

		disktest.Must(t, err)
		repotest.WantBranches(t, then, "a", "b", "c")
		if _, err := latest.AsOf(t.Context(), manifest.At(start.Add(-time.Minute))); !errors.Is(err, snapshot.ErrNotRetained) {
			t.Errorf("a time before the first change: got %v, want ErrNotRetained", err)
		}
	})
}

func TestHistoryRunsNewestFirstAndGoesOnPastALostManifest(t *testing.T) {
	node := repotest.NewNode(t)
	node.Push("a")
	node.Push("b")
	lost := node.Push("c")
	latest := node.Push("d")
	disktest.Must(t, node.Store.Delete(t.Context(), lost.Link.Key(lost.Repo)))

	var got []string
	for older, err := range latest.History(t.Context(), 1) {
		if unreadable, ok := errors.AsType[*snapshot.Unreadable](err); ok {
			got = append(got, fmt.Sprint(unreadable.Link.Seq, " is unreadable"))
			continue
		}
		disktest.Must(t, err)
		got = append(got, fmt.Sprint(older.Seq))
	}

	if want := []string{"4", "3 is unreadable", "2", "1"}; !slices.Equal(got, want) {
		t.Errorf("the history is %q, want %q", got, want)
	}
}

func TestAnObjectInADamagedPackIsAnErrorRatherThanAbsent(t *testing.T) {
	node := repotest.NewNode(t)
	stored := node.Push("main").Packs[0].Data
	key := manifest.Value{Kind: manifest.KindPack, Blob: stored}.Key()
	disktest.Must(t, node.Store.Delete(t.Context(), key))
	disktest.Must(t, node.Store.Create(t.Context(), key, store.Bytes(make([]byte, stored.Size))))
	objects := node.NewPeer().Latest().Objects()
	defer objects.Close()

	_, _, err := objects.Read(t.Context(), repotest.NewCommit("main").ID, repotest.MaxSize)

	if !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("got %v, want ErrCorrupt", err)
	}
}
