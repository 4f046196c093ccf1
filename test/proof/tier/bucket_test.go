package tier

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/refkeeper/refkeeper/internal/ledger"
	"github.com/refkeeper/refkeeper/internal/ledger/member"
	"github.com/refkeeper/refkeeper/internal/ledger/protocol"
	"github.com/refkeeper/refkeeper/internal/ledger/tier"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/names"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
	"github.com/refkeeper/refkeeper/test/proof"
	"github.com/refkeeper/refkeeper/test/proof/invariant"
)

const (
	// BucketWhole says that the bucket alone has all that any of its pointers names.
	BucketWhole invariant.Name = "BucketWhole"
	// BucketForward says that no pointer in the bucket goes back.
	BucketForward invariant.Name = "BucketForward"
	// BucketNamed says that the bucket has a renamed repository's new name before the pointer that leads to it.
	BucketNamed invariant.Name = "BucketNamed"
)

// These are the cases that a run must reach.
const (
	takenOver     proof.Case = "changes of owner"
	rolledOver    proof.Case = "rollovers"
	drained       proof.Case = "pointers drained"
	forkDrained   proof.Case = "pointers of forks drained"
	renameDrained proof.Case = "pointers of renamed repositories drained"
	lateValue     proof.Case = "values drained by a deposed owner"
	lateSwap      proof.Case = "pointers drained by a deposed owner"
	powerCut      proof.Case = "bookies that lost power"
)

// bucket checks its invariants after every swap and deletion, before the next begins.
type bucket struct {
	store.Store
	reporter proof.Reporter
	drains   atomic.Int64

	mu       sync.Mutex
	pointers map[manifest.RepoID]pointerTarget
	last     protocol.Ledger
}

// pointerTarget is the manifest that a pointer names, with the manifest's own key and the keys that it names.
type pointerTarget struct {
	seq  uint64
	keys map[string]bool
}

func newBucket(w proof.Reporter) *bucket {
	return &bucket{Store: storetest.NewMemory(), reporter: w, pointers: map[manifest.RepoID]pointerTarget{}}
}

// owner is the node that appended the last ledger.
func (b *bucket) owner() member.ID {
	b.mu.Lock()
	defer b.mu.Unlock()
	return ledger.Owner(b.last)
}

func (b *bucket) Swap(ctx context.Context, key string, old store.Version, data []byte) (store.Version, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	version, err := b.Store.Swap(ctx, key, old, data)
	if err != nil {
		return version, err
	}
	if repo, ok := pointerOf(key); ok {
		b.checkPointer(context.WithoutCancel(ctx), repo)
	} else if chain, err := protocol.DecodeChain(data); err == nil {
		b.recordChain(chain)
	}
	return version, nil
}

func pointerOf(key string) (manifest.RepoID, bool) {
	repo, ok := manifest.RepoOf(key)
	return repo, ok && key == repo.PointerKey()
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for repo, p := range b.pointers {
		if p.keys[key] && ctx.Err() == nil {
			b.reporter.Violated(BucketWhole, fmt.Sprintf("%s is deleted, though manifest %d of %s names it", key, p.seq, repo))
		}
	}
	return b.Store.Delete(ctx, key)
}

func (b *bucket) recordChain(chain protocol.Chain) {
	last, ok := chain.Last()
	switch {
	case !ok:
		return
	case last.ID == b.last.ID || b.last.Nonce == "":
	case ledger.Owner(last) == ledger.Owner(b.last):
		b.reporter.Reached(rolledOver)
	default:
		b.reporter.Reached(takenOver)
	}
	b.last = last
}

func (b *bucket) checkPointer(ctx context.Context, repo manifest.RepoID) {
	var pointer manifest.Pointer
	if value, err := tier.Drained(b.Store).Load(ctx, repo.PointerKey(), store.Absent); err == nil {
		pointer, _ = manifest.DecodePointer(value.Data) // Like a placeholder, it then names nothing.
	}
	link := pointer.Manifest
	if was := b.pointers[repo].seq; link.Seq < was {
		b.reporter.Violated(BucketForward, fmt.Sprintf("the pointer of %s went from manifest %d to %d", repo, was, link.Seq))
	}
	if link.Seq == 0 {
		return
	}
	b.drains.Add(1)
	b.reporter.Reached(drained)
	keys, err := b.named(ctx, repo, link)
	if err != nil {
		b.reporter.Violated(BucketWhole, fmt.Sprintf("the pointer of %s names manifest %d, but: %v", repo, link.Seq, err))
	}
	b.pointers[repo] = pointerTarget{link.Seq, keys}
}

// named fails unless the bucket has a manifest and all the keys that the manifest names.
func (b *bucket) named(ctx context.Context, repo manifest.RepoID, link manifest.Link) (map[string]bool, error) {
	data, err := read(ctx, b.Store, link.Key(repo))
	if err != nil {
		return nil, err
	}
	m, err := manifest.Decode(data)
	if err != nil {
		return nil, err
	}
	if m.Origin != (manifest.Origin{}) {
		b.reporter.Reached(forkDrained)
	}
	if m.Live() && len(m.FormerNames) > 0 {
		b.reporter.Reached(renameDrained)
		if binding, err := names.Load(ctx, tier.Drained(b.Store), m.Name); err != nil || binding.ID != repo {
			b.reporter.Violated(BucketNamed, fmt.Sprintf("manifest %d of %s has the name %s, which is bound to %s (%v)", m.Seq, repo, m.Name, binding.ID, err))
		}
	}
	keys := map[string]bool{link.Key(repo): true}
	for _, value := range m.Values() {
		if _, err := read(ctx, b.Store, value.Key()); err != nil {
			return nil, err
		}
		keys[value.Key()] = true
	}
	return keys, nil
}

func read(ctx context.Context, s store.Immutable, key string) ([]byte, error) {
	r, err := s.Open(ctx, key, store.Range{})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
