package cache

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/share"
)

// Output is where a producer writes its response.
type Output struct{ stream *stream }

func (o Output) Write(p []byte) (int, error) { return o.stream.Write(p) }

// turn is a producer's wish for a slot of a gate.
type turn struct {
	gate *share.Gate
	// wanted ends when the producer has a slot, or has been stopped.
	wanted context.Context
	slots  chan slot
	// asking has the callers that wait in the gate for it. The stream's mutex guards it.
	asking map[share.Caller]bool
}

type slot struct {
	caller share.Caller
	leave  func()
}

// InTurn calls work with a slot of gate, and must come before the first Write. Each
// caller among the readers waits in the gate for itself, and the first whose turn comes
// lends its slot. So a refusal goes only to the reader that it is about, and nobody
// waits in another's line.
func (o Output) InTurn(ctx context.Context, gate *share.Gate, work func() error) error {
	lent, err := o.stream.awaitSlot(ctx, gate)
	if err != nil {
		return err
	}
	defer lent.leave()
	return work()
}

func (s *stream) awaitSlot(ctx context.Context, gate *share.Gate) (lent slot, err error) {
	wanted, stopWanting := context.WithCancel(ctx)
	t := &turn{gate: gate, wanted: wanted, slots: make(chan slot), asking: map[share.Caller]bool{}}
	s.mu.Lock()
	s.turn = t
	s.changed.Broadcast()
	s.mu.Unlock()

	select {
	case lent = <-t.slots:
	case <-ctx.Done():
		err = ctx.Err()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn, s.payer = nil, lent.caller
	stopWanting()
	return lent, err
}

// await returns when something may have changed. If the producer wants a slot, the
// reader spends that time in the gate, unless another reader of its caller does.
func (r *reader) await(ctx context.Context) error {
	t := r.turn
	if t == nil || t.asking[r.caller] {
		r.changed.Wait()
		return nil
	}
	t.asking[r.caller] = true
	r.mu.Unlock()
	err := t.ask(ctx, r.caller)
	r.mu.Lock()
	if err != nil {
		delete(t.asking, r.caller)
		r.changed.Broadcast()
	}
	return err
}

// ask returns nil once the producer needs no more asking.
func (t *turn) ask(ctx context.Context, caller share.Caller) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.wanted, cancel)()
	leave, err := t.gate.Enter(ctx)
	if err != nil && t.wanted.Err() == nil {
		return err
	}
	if err == nil {
		select {
		case t.slots <- slot{caller, leave}:
		case <-t.wanted.Done():
			leave()
		}
	}
	return nil
}
