package share

import (
	"context"
	"slices"
	"sync"
)

// Gate bounds how much work runs, and how much waits to. Both kinds of place are
// shared out. A slot that comes free goes to the waiting caller that runs the least,
// and among equals to each in turn. It is safe for concurrent use.
type Gate struct {
	what string

	mu               sync.Mutex
	running, waiting places
	// lines has one for each caller that waits. The one that was served last is at the end.
	lines []*line
}

// line is one caller's waiting work, oldest first. A turn is closed when it has a slot.
type line struct {
	caller Caller
	turns  []chan struct{}
}

// NewGate returns a gate with that many places of each kind. what names, for a
// refusal, the work that it lets in.
func NewGate(what string, running, waiting int) *Gate {
	return &Gate{what: what, running: newPlaces(running), waiting: newPlaces(waiting)}
}

// Load counts the work that is in the gate.
func (g *Gate) Load() (running, waiting int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.running.taken, g.waiting.taken
}

// Do calls work when the turn of ctx's caller comes.
func (g *Gate) Do(ctx context.Context, work func() error) error {
	leave, err := g.Enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	return work()
}

// Check returns the refusal that Enter would now give, if any.
func (g *Gate) Check(ctx context.Context) error {
	c := CallerOf(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running.admits(c) {
		return nil
	}
	return g.waiting.check(c, g.what)
}

// Enter waits for a slot, and returns the function that gives it back. If there is no
// place to wait in, it fails at once with ErrOverShare or ErrBusy.
func (g *Gate) Enter(ctx context.Context) (leave func(), err error) {
	return g.EnterAs(ctx, CallerOf(ctx))
}

// EnterAs is Enter for a caller that has made no request yet.
func (g *Gate) EnterAs(ctx context.Context, c Caller) (leave func(), err error) {
	turn, err := g.queue(c)
	if err != nil {
		return nil, err
	}
	leave = func() { g.leave(c) }
	select {
	case <-turn:
		return leave, nil
	case <-ctx.Done():
		if !g.withdraw(c, turn) {
			leave()
		}
		return nil, ctx.Err()
	}
}

func (g *Gate) queue(c Caller) (turn chan struct{}, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	turn = make(chan struct{})
	if g.running.admits(c) { // Then c has no line, or leave would have served it.
		g.running.take(c)
		close(turn)
		return turn, nil
	}
	if err := g.waiting.check(c, g.what); err != nil {
		return nil, err
	}
	g.waiting.take(c)
	l := g.lineOf(c)
	if l == nil {
		l = &line{caller: c}
		g.lines = append(g.lines, l)
	}
	l.turns = append(l.turns, turn)
	return turn, nil
}

func (g *Gate) lineOf(c Caller) *line {
	for _, l := range g.lines {
		if l.caller == c {
			return l
		}
	}
	return nil
}

// withdraw reports false if the turn has come already.
func (g *Gate) withdraw(c Caller, turn chan struct{}) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.lineOf(c)
	if l == nil || !slices.Contains(l.turns, turn) {
		return false
	}
	g.waiting.release(c)
	l.turns = without(l.turns, turn)
	if len(l.turns) == 0 {
		g.lines = without(g.lines, l)
	}
	return true
}

func (g *Gate) leave(c Caller) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running.release(c)
	for l := g.next(); l != nil; l = g.next() {
		g.waiting.release(l.caller)
		g.running.take(l.caller)
		close(l.turns[0])
		l.turns = l.turns[1:]
		g.lines = without(g.lines, l)
		if len(l.turns) > 0 {
			g.lines = append(g.lines, l)
		}
	}
}

// next returns the line to serve, or nil if no caller that waits may have a slot.
func (g *Gate) next() (best *line) {
	for _, l := range g.lines {
		if g.running.admits(l.caller) && (best == nil || g.running.held[l.caller] < g.running.held[best.caller]) {
			best = l
		}
	}
	return best
}

func without[T comparable](list []T, unwanted T) []T {
	return slices.DeleteFunc(list, func(item T) bool { return item == unwanted })
}
