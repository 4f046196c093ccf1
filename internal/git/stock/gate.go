package stock

import (
	"context"
	"errors"
)

const maxWaiting = 256

// ErrBusy means that too many requests already wait for a git process.
var ErrBusy = errors.New("the server is too busy: try again shortly")

// Gate bounds how many callers run, and how many wait to.
type Gate struct {
	running, admitted chan struct{}
}

// NewGate returns a gate with room for that many of each.
func NewGate(running, waiting int) *Gate {
	return &Gate{running: make(chan struct{}, running), admitted: make(chan struct{}, running+waiting)}
}

// Load counts the callers that are in the gate.
func (g *Gate) Load() (running, waiting int) {
	running = len(g.running)
	return running, max(0, len(g.admitted)-running)
}

// Do calls work when its turn comes.
func (g *Gate) Do(ctx context.Context, work func() error) error {
	select {
	case g.admitted <- struct{}{}:
		defer func() { <-g.admitted }()
	default:
		return ErrBusy
	}
	select {
	case g.running <- struct{}{}:
		defer func() { <-g.running }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
