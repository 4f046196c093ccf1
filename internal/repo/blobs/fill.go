package blobs

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

const (
	// maxFillParts limits the blocks that are joined into one request.
	maxFillParts = 16
	// Prefetches are skipped while maxFills fills are queued or running. Fills that a reader needs are not.
	maxFills = 4096
)

var errClosed = fmt.Errorf("%w: the server is stopping", store.ErrUnavailable)

// fill loads neighbouring parts of one value in the background. It is shared by all who need those
// parts, and goes on if they give up.
type fill struct {
	open *openValue
	// first is the part that results[0] is for.
	first   uint32
	results []*result
	// delivered counts the results that are done. Only the fill's goroutine uses it.
	delivered int
	// demanded is closed once a reader waits for the fill.
	demanded   chan struct{}
	isDemanded bool // Guarded by Store.mu.
}

// result is one part of a fill. Its other fields may be read once done is closed.
type result struct {
	fill *fill
	done chan struct{}
	data []byte
	err  error
	// downloaded says that the part was not on the disk.
	downloaded bool
}

// loader delivers the parts of a fill, in order. Its error is the result of those that remain.
type loader func(context.Context, *fill) error

// prefetch starts fills for those of the parts from first up to end that are neither in memory nor
// pending.
func (u *openValue) prefetch(ctx context.Context, first, end uint32, load loader) {
	s := u.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for first < end && s.fills < maxFills && s.ctx.Err() == nil {
		count := uint32(0)
		for count < min(end-first, maxFillParts) && u.lacks(first+count) {
			count++
		}
		if count > 0 {
			u.start(ctx, first, count, load)
		}
		first += max(count, 1)
	}
}

func (u *openValue) lacks(part uint32) bool {
	if u.pending[part] != nil {
		return false
	}
	_, inMemory := u.store.memory.Get(u.key.WithPart(part))
	return !inMemory
}

// await returns a part from memory, from the fill that is loading it, or else from a new fill.
func (u *openValue) await(ctx context.Context, part uint32, load loader) (*result, error) {
	for {
		r, err := u.demand(ctx, part, load)
		if err != nil || r.fill == nil {
			return r, err
		}
		select {
		case <-r.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		// A request for several blocks may fail because another block is damaged. Then ask for this one alone.
		if len(r.fill.results) == 1 || !damage.Is(r.err) {
			return r, r.err
		}
	}
}

// demand returns the result to wait for. It has no fill if the part is in memory.
func (u *openValue) demand(ctx context.Context, part uint32, load loader) (*result, error) {
	s := u.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if u.pending[part] == nil {
		if data, ok := s.memory.Get(u.key.WithPart(part)); ok {
			return &result{data: data}, nil
		}
		if s.ctx.Err() != nil {
			return nil, errClosed
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		u.start(ctx, part, 1, load)
	}
	r := u.pending[part]
	if !r.fill.isDemanded {
		r.fill.isDemanded = true
		close(r.fill.demanded)
	}
	return r, nil
}

// start begins a fill. The caller holds Store.mu.
func (u *openValue) start(ctx context.Context, first, count uint32, load loader) {
	s := u.store
	f := &fill{open: u, first: first, demanded: make(chan struct{})}
	for part := first; part < first+count; part++ {
		u.pending[part] = &result{fill: f, done: make(chan struct{})}
		f.results = append(f.results, u.pending[part])
	}
	u.users++
	s.fills++
	s.running.Go(func() { f.run(ctx, load) })
}

func (f *fill) run(ctx context.Context, load loader) {
	s := f.open.store
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	err := load(ctx, f)
	if err != nil && ctx.Err() != nil {
		err = errClosed
	}
	for f.remaining() > 0 {
		f.deliver(nil, err)
	}
	s.mu.Lock()
	s.fills--
	s.mu.Unlock()
	f.open.release()
}

// nextPart returns the part that deliver will be called for next.
func (f *fill) nextPart() uint32 { return f.first + uint32(f.delivered) }
func (f *fill) remaining() int   { return len(f.results) - f.delivered }

// deliver hands the next part to its readers, and keeps it in memory. Its data must be verified. It is
// nil with an error, and for a value that went into a file.
func (f *fill) deliver(data []byte, err error) {
	s, part, r := f.open.store, f.nextPart(), f.results[f.delivered]
	f.delivered++
	if data != nil {
		s.keep(f.open.key.WithPart(part), data)
	}
	r.data = data
	r.err = err
	s.mu.Lock()
	delete(f.open.pending, part)
	s.mu.Unlock()
	close(r.done)
}

// Close stops the fills, and waits for them. After it, only what is cached can be read.
func (s *Store) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.running.Wait()
}
