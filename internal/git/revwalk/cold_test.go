package revwalk_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/revwalk"
)

// coldPack counts the reads that are neither sequential nor prefetched. Each would be a round trip to the store.
type coldPack struct {
	pack.Storage
	ranged.Source
	prefetched map[int64]bool
	next       int64
	waits      int
}

func (p *coldPack) Open(part pack.Part) ranged.Source {
	if part != pack.DataPart {
		return p.Storage.Open(part)
	}
	p.Source = p.Storage.Open(part)
	return p
}

func (*coldPack) Missed() bool { return true }

func (p *coldPack) Prefetch(_ context.Context, spans ...ranged.Span) {
	for _, span := range spans {
		p.prefetched[span.Start] = true
	}
}

// Block returns one byte, so that it sees where each read begins.
func (p *coldPack) Block(ctx context.Context, offset int64) (ranged.Block, error) {
	if offset != p.next && !p.prefetched[offset] {
		p.waits++
	}
	p.next = offset + 1
	block, err := p.Source.Block(ctx, offset)
	return ranged.Block{Start: offset, Data: block.Data[offset-block.Start:][:1]}, err
}

func TestAColdLogPrefetchesEveryDirectoryOfItsPath(t *testing.T) {
	const commits = 30
	h := &history{t: t}
	parent := ""
	for i := range commits {
		tree := h.add(gittest.Tree(format, gittest.File("file", h.add(gittest.Blob(format, fmt.Sprint(i))))))
		for _, name := range []string{"inner", "outer"} {
			tree = h.add(gittest.Tree(format, gittest.Dir(name, tree)))
		}
		text := fmt.Sprintf("tree %s\n%sauthor A <a@example.com> %d +0000\ncommitter A <a@example.com> %[3]d +0000\n\n", tree.ID, parent, 1000+i)
		h.commits = append(h.commits, h.add(gittest.Object(format, object.Commit, text)))
		parent = fmt.Sprintf("parent %s\n", h.commits[i].ID)
	}
	cold := &coldPack{prefetched: map[int64]bool{}}
	h.open(true, func(storage pack.Storage) pack.Storage {
		cold.Storage = storage
		return cold
	})
	tip, _, err := h.Read(t.Context(), h.commits[commits-1].ID, pack.NoLimit) // A first cache miss turns prefetching on.
	h.must(err)
	n, err := h.RequireNumber(t.Context(), tip.ID)
	h.must(err)
	cold.waits = 0

	listed, err := revwalk.New(h.History, revwalk.Unlimited()).Log(t.Context(), n, []string{"outer", "inner", "file"}, 0, commits)

	if err != nil || len(listed) != commits || cold.waits > 0 {
		t.Errorf("got %d commits and %v after %d waits, want %d without a wait", len(listed), err, cold.waits, commits)
	}
}
