package ledger

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/refkeeper/refkeeper/internal/ledger/chains"
	"github.com/refkeeper/refkeeper/internal/ledger/protocol"
)

// heartbeatTicks is how long an idle writer takes to learn of a fence or a dead bookie.
const heartbeatTicks = int(time.Second / tick)

// Writer appends to the last ledger of a log. It is safe for concurrent use, and
// must be ended with Close or Stop. After it has ended, calls return Err, and
// entries that were not confirmed may or may not be in the log.
type Writer struct {
	d *driver
	// turn is held while closing a ledger.
	turn *semaphore.Weighted

	// The driver's lock guards these.
	closing bool
	lastLAC protocol.EntryID
}

// Create starts a stand-alone ledger with a new name.
func (c *Client) Create(ctx context.Context, q protocol.Quorum) (*Writer, error) {
	return c.TakeOver(ctx, chains.NewStandalone(), q)
}

// TakeOver recovers a log's last ledger, and then closes it and appends a new one
// in a single swap. If another process gets there first, or has appended a ledger
// since seen was read, the error is protocol.ErrSuperseded.
func (c *Client) TakeOver(ctx context.Context, seen chains.Stored, q protocol.Quorum) (*Writer, error) {
	plan, err := c.plan(ctx, q)
	if err != nil {
		return nil, err
	}
	d, _, err := c.recover(ctx, seen, plan)
	if err != nil {
		return nil, err
	}
	w := &Writer{d: d, turn: semaphore.NewWeighted(1)}
	d.step(func() { d.onTick = w.idle })
	return w, nil
}

// idle tells the bookies of a LAC that has stopped rising.
func (w *Writer) idle() {
	machine := w.d.writer
	if machine.LAC() == w.lastLAC {
		machine.Idle()
	}
	w.lastLAC = machine.LAC()
	if w.d.quiet > heartbeatTicks {
		machine.Probe()
	}
}

// Append gives an entry its place in the log and sends it. It waits only while too
// many entries are unconfirmed, or a ledger is being closed. The caller must not
// change data afterwards. After an error, the entry is not in the log.
func (w *Writer) Append(ctx context.Context, data []byte) (at Position, err error) {
	waitErr := w.d.await(ctx, func() bool {
		if w.closing {
			return false
		}
		at.Ledger = w.d.writer.Ledger().ID.Seq
		at.Entry, err = w.d.writer.Add(data)
		return !errors.Is(err, protocol.ErrBacklog) && !errors.Is(err, protocol.ErrBusy)
	})
	return at, cmp.Or(waitErr, err)
}

// Await returns nil once an entry, and so every one before it, is confirmed. After
// an error the outcome is unknown.
func (w *Writer) Await(ctx context.Context, at Position) error {
	err := w.d.await(ctx, func() bool { return w.confirmed().Compare(at) >= 0 })
	if err != nil && w.Confirmed().Compare(at) >= 0 {
		return nil
	}
	return err
}

// Confirmed returns the position up to which the log cannot be lost.
func (w *Writer) Confirmed() Position { return locked(w.d, w.confirmed) }

func (w *Writer) confirmed() Position {
	return Position{w.d.writer.Ledger().ID.Seq, w.d.writer.LAC()}
}

// Probe returns nil if, at some moment after the call began, nobody had taken the
// log over. It costs one round trip to an ack quorum and no sync, and concurrent
// calls share rounds.
func (w *Writer) Probe(ctx context.Context) error {
	var asked *protocol.Writer
	var round uint64
	return w.d.await(ctx, func() bool {
		if asked != w.d.writer {
			asked, round = w.d.writer, w.d.writer.Probe()
		}
		return asked.Unfenced() >= round
	})
}

// Roll waits for all entries to be confirmed, and then closes the ledger and goes
// on in a new one, with bookies chosen afresh. It returns the closed ledger. If ctx
// ends first, the roll may still happen.
func (w *Writer) Roll(ctx context.Context) (protocol.Ledger, error) {
	plan, err := w.d.plan(ctx, w.Ledger().Quorum)
	if err != nil {
		return protocol.Ledger{}, err
	}
	return w.closeLedger(ctx, plan)
}

// Close waits for all entries to be confirmed, and closes the ledger. The writer
// ends even if that fails, and then leaves the ledger to be recovered.
func (w *Writer) Close(ctx context.Context) error {
	if _, err := w.closeLedger(ctx, nil); err != nil {
		w.Stop()
		return err
	}
	w.d.finish(ctx, protocol.ErrClosed)
	return nil
}

func (w *Writer) closeLedger(ctx context.Context, next *protocol.Plan) (closed protocol.Ledger, err error) {
	if err := w.turn.Acquire(ctx, 1); err != nil {
		return closed, err
	}
	defer w.turn.Release(1)
	w.d.step(func() { w.closing = true })
	defer w.d.step(func() { w.closing = false })

	var old *protocol.Writer
	waitErr := w.d.await(ctx, func() bool {
		if old == nil && w.d.writer.Pending() == 0 {
			if err = w.d.writer.Close(next); !errors.Is(err, protocol.ErrBusy) {
				old = w.d.writer
			}
		}
		return old != nil && (err != nil || old.Done())
	})
	if err = cmp.Or(waitErr, err); err != nil {
		return closed, err
	}
	return locked(w.d, old.Ledger), locked(w.d, old.Err)
}

// Stop ends the writer at once, and leaves the ledger to be recovered.
func (w *Writer) Stop() { w.d.stop(ErrStopped) }

// Done is closed when the writer has ended, as it does by itself once it is fenced.
func (w *Writer) Done() <-chan struct{} { return w.d.ctx.Done() }

// Err says why the writer has ended, or is nil.
func (w *Writer) Err() error { return context.Cause(w.d.ctx) }

// Stalled says what keeps entries from being confirmed, or is nil: too few bookies,
// as a *protocol.StalledError, or the bucket. The writer resumes by itself.
func (w *Writer) Stalled() error { return locked(w.d, w.d.obstacle) }

// Down lists the members of the ensemble that are not being sent entries.
func (w *Writer) Down() []protocol.BookieID {
	return locked(w.d, func() []protocol.BookieID { return w.d.writer.Down() })
}

// Ledger returns the ledger that is being written.
func (w *Writer) Ledger() protocol.Ledger {
	return locked(w.d, func() protocol.Ledger { return w.d.writer.Ledger() })
}

// Chain returns the log as of the writer's last swap. It may list ledgers that were dropped since.
func (w *Writer) Chain() protocol.Chain {
	return locked(w.d, func() protocol.Chain { return w.d.writer.Chain() })
}
