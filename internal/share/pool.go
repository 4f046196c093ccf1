package share

import "sync"

// Pool has places that nobody waits for. It is safe for concurrent use.
type Pool struct {
	what string

	mu     sync.Mutex
	places places
}

// NewPool returns a pool of that size. what names, for a refusal, the things that take its places.
func NewPool(what string, size int) *Pool {
	return &Pool{what: what, places: newPlaces(size)}
}

// Take returns the function that gives the place back, or else ErrOverShare or ErrBusy.
func (p *Pool) Take(c Caller) (release func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.places.check(c, p.what); err != nil {
		return nil, err
	}
	p.places.take(c)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.places.release(c)
	}, nil
}
