package publish_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/refkeeper/refkeeper/internal/lss/disk/disktest"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

func storedBytes(t *testing.T, node *repotest.Node) (size int64) {
	t.Helper()
	for entry, err := range node.Store.List(t.Context(), "") {
		disktest.Must(t, err)
		size += entry.Size
	}
	return size
}

func TestTheBytesOfAChangeDoNotGrowWithTheAnnotations(t *testing.T) {
	const changes = 200
	bytesPerChange := func(existing int) int64 {
		node := repotest.NewNode(t)
		node.Publish(repotest.Annotate(0, existing))
		before := storedBytes(t, node)
		for i := range changes {
			node.Publish(repotest.Annotate(existing+i, 1))
		}
		count, err := repotest.CountAnnotations(t.Context(), node.NewPeer().Latest())
		if err != nil || count != existing+changes {
			t.Fatalf("another node reads %d annotations, want %d: %v", count, existing+changes, err)
		}
		return (storedBytes(t, node) - before) / changes
	}

	few := bytesPerChange(1000)
	many := bytesPerChange(100_000)

	t.Logf("a change stores %d bytes among 1,000 annotations, and %d among 100,000", few, many)
	if many > few+few/50 || many > 2<<10 {
		t.Error("that is too much")
	}
}

func TestALostAnnotationTableFailsOnlyWhatNeedsAnnotations(t *testing.T) {
	writer := repotest.NewNode(t)
	writer.Publish(repotest.Annotate(0, 100))
	latest := writer.Publish(repotest.Annotate(100, 1))
	disktest.Must(t, writer.Store.Delete(t.Context(), manifest.Value{Kind: manifest.KindTable, Blob: latest.AnnotationTables[0]}.Key()))
	node := writer.NewPeer()

	annotations, readErr := node.Push("main").Annotations(t.Context())
	_, writeErr := node.Repo.Publish(t.Context(), repotest.Annotate(101, 1))

	if !damage.Is(readErr) || !damage.Is(writeErr) || annotations != nil {
		t.Errorf("a read gives %d tables and %v, and a write %v", len(annotations), readErr, writeErr)
	}
}

func TestALandingIsKeptUntilTheHorizonPassesIt(t *testing.T) {
	node := repotest.NewNode(t)
	keyOf := func(seq uint64) annotation.LandingKey {
		return annotation.LandingKey{Target: "refs/heads/main", Request: fmt.Sprint(seq)}
	}
	const changes, retained = 300, 40
	for range changes {
		node.Publish(publish.Change{Apply: func(ctx context.Context, draft *publish.Draft) error {
			annotations, err := draft.Annotations(ctx)
			if err != nil {
				return err
			}
			draft.Horizon = max(draft.Seq, retained+1) - retained
			if _, found := annotation.GetLanding(annotations, keyOf(draft.Horizon)); !found && draft.Seq > 1 {
				return errors.New("the landing at the horizon is gone")
			}
			annotations.SetLanding(keyOf(draft.Seq), annotation.Landing{New: repotest.NewCommit("").ID, Seq: draft.Seq})
			draft.Commit(manifest.Transaction{Action: manifest.Push})
			return nil
		}})
	}

	count, err := repotest.CountAnnotations(t.Context(), node.Latest())
	if err != nil || count > 3*retained {
		t.Errorf("%d landings are stored, although %d changes are retained: %v", count, retained, err)
	}
}
