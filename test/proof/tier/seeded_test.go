package tier

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/ledger/tier/tiertest"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/test/proof"
)

var (
	firstSeed = flag.Uint64("proof.seed", 1, "the first seed")
	seeds     = flag.Int("proof.seeds", 2, "how many seeds to run, at least")
	duration  = flag.Duration("proof.for", 0, "how long to run more seeds for")
)

// maxLogged sends most values through the log, and some straight to the bucket.
const maxLogged = 3 << 10

func TestSeeded(t *testing.T) {
	cases := []proof.Case{takenOver, rolledOver, drained, forkDrained, lateValue, lateSwap, powerCut}
	proof.Seeded(t, proof.Run{First: *firstSeed, Seeds: *seeds, For: *duration, Cases: cases, Brief: *duration == 0}, newBackend)
}

func TestSeededLandings(t *testing.T) {
	cases := []proof.Case{drained}
	proof.Seeded(t, proof.Run{First: *firstSeed, Seeds: *seeds, For: *duration, Cases: cases, Brief: *duration == 0, Landings: true}, newBackend)
}

// backend is real nodes and bookies on a bucket in memory.
type backend struct {
	*tiertest.Cluster
	bucket   *bucket
	reporter proof.Reporter

	// nextFault is the number of drained pointers at which the next fault happens.
	nextFault int64

	mu    sync.Mutex
	nodes []*tiertest.Node
}

func newBackend(t *testing.T, w proof.Reporter) proof.Backend {
	b := &backend{bucket: newBucket(w), reporter: w}
	b.Cluster = tiertest.New(t, b.bucket, 3)
	product := node.TierDefaults()
	b.Config.DrainsFirst = product.DrainsFirst
	b.Config.Polled = product.Polled
	b.Config.Timeout = 2400 * time.Millisecond
	b.Config.DrainEvery = 20 * time.Millisecond
	b.Config.RollAt = 64 << 10
	b.Config.MaxLogged = maxLogged
	inspector := b.Start()
	b.nodes = append(b.nodes, inspector)
	return proof.Backend{
		Connect: b.connect, Inspector: inspector,
		Crash:  func(s store.Store) { b.crash(s.(*tiertest.Node)) },
		Faults: []func(*rand.Rand){b.fault},
	}
}

func (b *backend) connect() (store.Store, error) {
	n, err := b.Launch()
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.nodes = append(b.nodes, n)
	return n, nil
}

func (b *backend) crash(n *tiertest.Node) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.nodes = slices.DeleteFunc(b.nodes, func(other *tiertest.Node) bool { return other == n })
	n.Crash()
	go n.Kill() // Close waits for it.
}

// withOwner calls f on the owner, unless that has crashed.
func (b *backend) withOwner(f func(*tiertest.Node)) *tiertest.Node {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, n := range b.nodes {
		if n.Member.ID == b.bucket.owner() {
			f(n)
			return n
		}
	}
	return nil
}

// fault injects faults by the clients' progress and not by the clock, so that a slow machine meets no more faults
// than a fast one.
func (b *backend) fault(r *rand.Rand) {
	if b.bucket.drains.Load() <= b.nextFault {
		return
	}
	if r.IntN(4) == 0 {
		b.Bookies[r.IntN(len(b.Bookies))].Restart()
		b.reporter.Reached(powerCut)
	} else {
		b.depose(r)
	}
	b.nextFault = b.bucket.drains.Load() + 2 + r.Int64N(12)
}

// depose pauses the owner in the middle of a drain, and hides from it that another node has taken over. The drain
// resumes once the successor has been working for a while.
func (b *backend) depose(r *rand.Rand) {
	op := faulty.Create
	late := lateValue
	if r.IntN(2) == 0 {
		op = faulty.Swap
		late = lateSwap
	}
	held := newHold(func(call faulty.Call) bool { return call.Op == op && isDrain(call) })
	defer held.release()
	n := b.withOwner(func(n *tiertest.Node) { n.Bucket.Set(held.guard) })
	if n == nil {
		return
	}
	caught := within(500*time.Millisecond, held.caught.Load)
	n.Net.Freeze(b.BookieAddresses()...)
	n.Net.Cut(tiertest.Callers)
	if within(2*b.Config.Timeout, func() bool { return b.bucket.owner() != n.Member.ID }) && caught {
		b.reporter.Reached(late)
	}
	time.Sleep(time.Duration(r.IntN(150)) * time.Millisecond)
	held.release()
	time.Sleep(time.Duration(r.IntN(20)) * time.Millisecond)

	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.Contains(b.nodes, n) {
		n.Net.Heal()
	}
}

// isDrain tells a drain's writes from tags, and from values that bypass the log.
func isDrain(call faulty.Call) bool {
	if _, ok := pointerOf(call.Key); ok {
		return !strings.Contains(string(call.Data), `"ledger":0,`)
	}
	return call.Op == faulty.Create && strings.HasPrefix(call.Key, keys.RepoPrefix) && len(call.Data) <= maxLogged
}

func within(limit time.Duration, happened func() bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for !happened() && backoff.Sleep(ctx, time.Millisecond) == nil { //nolint:revive // It only waits.
	}
	return happened()
}
