package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/ledger/protocol"
	"github.com/refkeeper/refkeeper/internal/store"
)

// tick is the driver's only clock. Counting ticks, and not time, keeps a process
// that was paused from blaming its bookies.
const tick = 50 * time.Millisecond

// ErrStopped is the error of calls on a Writer that was stopped.
var ErrStopped = errors.New("the writer was stopped")

// machine is a protocol.Writer, Recoverer or Reader.
type machine interface {
	Take(*protocol.Effects)
	Receive(protocol.Response)
	Fail(protocol.BookieID)
	Return(protocol.BookieID)
	Down() []protocol.BookieID
	Stalled() error
	Done() bool
	Err() error
}

// publisher is a machine that changes its chain: a Writer or Recoverer.
type publisher interface {
	machine
	Swapped(protocol.Outcome)
	Loaded(protocol.Chain)
	Replace(old, spare protocol.BookieID) error
	Chain() protocol.Chain
	Ledger() protocol.Ledger
	Successor() *protocol.Writer
}

// driver carries out one machine's effects, and then its successor's. Every event
// runs under mu and never blocks: goroutines do the I/O, and report back as events.
type driver struct {
	*Client
	// ctx ends when the driver does, and its cause says why.
	ctx     context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup

	mu      sync.Mutex
	machine machine
	// writer is the machine, if that is a writer.
	writer  *protocol.Writer
	effects protocol.Effects
	waiters []*waiter
	links   map[protocol.BookieID]*link
	// quiet counts the ticks since the last request.
	quiet  int
	onTick func()
	publication
	mending
}

// waiter is a caller that is blocked until ready, which runs under mu, is true.
type waiter struct {
	ready func() bool
	woken chan struct{}
}

// drive starts a machine that last saw the chain at a version.
func (c *Client) drive(m machine, version store.Version) *driver {
	d := &driver{Client: c, machine: m, links: map[protocol.BookieID]*link{}, publication: publication{version: version}}
	d.ctx, d.end = context.WithCancelCause(context.Background())
	d.writer, _ = m.(*protocol.Writer)
	d.step(func() {})
	d.running.Go(d.keepTime)
	return d
}

// stop ends the driver, and waits for its goroutines.
func (d *driver) stop(cause error) {
	d.step(func() { d.end(cause) })
	d.running.Wait()
}

// step runs an event and all that follows from it.
func (d *driver) step(event func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return
	}
	event()
	d.succeed()
	d.waiters = slices.DeleteFunc(d.waiters, (*waiter).wake)
	d.flush()
	if err := d.machine.Err(); err != nil {
		d.end(err)
	}
}

func (w *waiter) wake() bool {
	ready := w.ready()
	if ready {
		close(w.woken)
	}
	return ready
}

// succeed goes on with the next ledger's writer, over the same links.
func (d *driver) succeed() {
	if p, ok := d.machine.(publisher); ok && p.Done() && p.Successor() != nil {
		d.machine, d.writer = p.Successor(), p.Successor()
	}
}

func (d *driver) flush() {
	if d.ctx.Err() != nil {
		return
	}
	d.machine.Take(&d.effects)
	for _, request := range d.effects.Requests {
		d.link(request.Bookie).push(request)
		d.quiet = 0
	}
	if d.effects.Swap != nil {
		d.swap(*d.effects.Swap)
	}
	if d.effects.Load {
		d.load()
	}
}

// await returns nil once ready is true, and an error only if it never was. Ready
// runs after every event, and may act on the machine.
func (d *driver) await(ctx context.Context, ready func() bool) error {
	w := d.enqueue(ready)
	if w == nil {
		return nil
	}
	select {
	case <-w.woken:
		return nil
	case <-ctx.Done():
	case <-d.ctx.Done():
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.Index(d.waiters, w)
	if i < 0 {
		return nil
	}
	d.waiters = slices.Delete(d.waiters, i, i+1)
	if d.ctx.Err() != nil {
		return context.Cause(d.ctx)
	}
	if obstacle := d.obstacle(); obstacle != nil {
		return fmt.Errorf("%w: %w", context.Cause(ctx), obstacle)
	}
	return context.Cause(ctx)
}

func (d *driver) enqueue(ready func() bool) *waiter {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.flush()
	if d.ctx.Err() == nil && ready() {
		return nil
	}
	w := &waiter{ready, make(chan struct{})}
	d.waiters = append(d.waiters, w)
	return w
}

// obstacle says what keeps the machine from going on, if anything is known to.
func (d *driver) obstacle() error {
	if d.bucketErr != nil {
		return d.bucketErr
	}
	return d.machine.Stalled()
}

func (d *driver) keepTime() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-d.ctx.Done():
			return
		case <-ticker.C:
			d.step(d.tick)
		}
	}
}

func (d *driver) tick() {
	for _, l := range d.links {
		l.tick()
	}
	d.tickMending()
	d.quiet++
	if d.onTick != nil {
		d.onTick()
	}
}

func locked[T any](d *driver, read func() T) T {
	d.mu.Lock()
	defer d.mu.Unlock()
	return read()
}
