// Package share divides what a node has little of among its callers.
//
// There is one rule: a caller gets another place only while it holds fewer than are
// free. So a caller that is alone gets half, k callers that all want more settle at
// 1/(k+1) each, and the last place goes only to a caller that has none.
package share

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/trace"
)

var (
	// ErrOverShare means that there is room, but only for other callers.
	ErrOverShare = errors.New("too many requests")
	// ErrBusy means that there is no room for anyone.
	ErrBusy = errors.New("the server is too busy")
)

// Caller has one share. It is a user, however many tokens and keys that user makes,
// since only the server's admin can make one for another name. The zero Caller is
// all strangers together.
type Caller struct {
	user, address string
	// node marks the node's own work, which may take every place.
	node bool
}

// User returns the caller of that name.
func User(name string) Caller { return Caller{user: name} }

// Address returns a caller for a client that has had no chance yet to say who it is.
func Address(host string) Caller { return Caller{address: host} }

// CallerOf returns whose request ctx serves. Without a request it is the node itself.
func CallerOf(ctx context.Context) Caller {
	request := trace.From(ctx)
	if request == nil {
		return Caller{node: true}
	}
	return User(request.Notes().User)
}

// places counts who holds what. Its owner guards it.
type places struct {
	size, taken int
	held        map[Caller]int
}

func newPlaces(size int) places { return places{size: size, held: map[Caller]int{}} }

func (p *places) admits(c Caller) bool {
	free := p.size - p.taken
	return free > 0 && (c.node || p.held[c] < free)
}

// check says why c gets no place, if it gets none. what names the things that take places.
func (p *places) check(c Caller, what string) error {
	switch {
	case p.admits(c):
		return nil
	case p.taken == p.size:
		return fmt.Errorf("%w: it has no room for more %s: try again shortly", ErrBusy, what)
	case c.address != "":
		return fmt.Errorf("%w: the address %s has used up its share of %s: try again shortly", ErrOverShare, c.address, what)
	case c.user == "":
		return fmt.Errorf("%w: callers without a token have used up their share of %s: send a token, or try again shortly", ErrOverShare, what)
	}
	return fmt.Errorf("%w: the user %s has used up their share of %s: try again shortly", ErrOverShare, c.user, what)
}

func (p *places) take(c Caller) {
	p.taken++
	p.held[c]++
}

func (p *places) release(c Caller) {
	p.taken--
	p.held[c]--
	if p.held[c] == 0 {
		delete(p.held, c)
	}
}
