package cache

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/base/share"
)

// Output is where a producer writes its response.
type Output struct{ stream *stream }

func (o Output) Write(p []byte) (int, error) { return o.stream.Write(p) }

// KeepOnlyIfRepeated says that the response is cheap to produce again. If it is large, it is then cached
// only from the second request for it on, so that requests which never repeat do not fill the cache. The
// first request's response is not even written to the disk, unless its reader is slow. So no other request
// can join that response once it exceeds headSize.
func (o Output) KeepOnlyIfRepeated() { o.stream.isCheap = true }

// slotRequest is a producer's pending request for a slot of a gate.
type slotRequest struct {
	gate *share.Gate
	// wanted ends when the producer has a slot, or has been stopped.
	wanted      context.Context
	stopWanting context.CancelFunc
	// queued has the callers that wait in the gate for this request, and leave releases the slot
	// that the first of them got. The stream's mutex guards both.
	queued map[share.Caller]bool
	leave  func()
}

// WithSlot calls work between TakeSlot and the release of that slot.
func (o Output) WithSlot(ctx context.Context, gate *share.Gate, work func() error) error {
	leave, err := o.TakeSlot(ctx, gate)
	if err != nil {
		return err
	}
	defer leave()
	return work()
}

// TakeSlot waits until gate admits one of the response's readers, and returns the function that releases
// the slot. It must come before the first Write. Callers that want the same response each wait in their
// own queue, and the producer gets the slot of whichever is admitted first. So a caller that is over its
// share neither fails nor delays the other callers.
func (o Output) TakeSlot(ctx context.Context, gate *share.Gate) (leave func(), _ error) {
	request := &slotRequest{gate: gate, queued: map[share.Caller]bool{}}
	request.wanted, request.stopWanting = context.WithCancel(ctx)
	o.stream.setSlotRequest(request)
	<-request.wanted.Done()
	o.stream.setSlotRequest(nil)
	if request.leave == nil {
		return nil, ctx.Err()
	}
	return request.leave, nil
}

func (s *stream) setSlotRequest(request *slotRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slotRequest = request
	s.changed.Broadcast()
}

// waitForChange returns when the stream may have changed. If the producer needs a slot, the reader
// spends that time queueing in the gate, unless another reader of the same caller does so.
func (r *reader) waitForChange(ctx context.Context) error {
	request := r.slotRequest
	if request == nil || request.queued[r.caller] {
		r.changed.Wait()
		return nil
	}
	request.queued[r.caller] = true
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(request.wanted, cancel)()
	r.mu.Unlock()
	leave, err := request.gate.Enter(ctx)
	r.mu.Lock()
	stillWanted := request.wanted.Err() == nil
	switch {
	case stillWanted && err != nil:
		delete(request.queued, r.caller)
		r.changed.Broadcast()
		return err
	case stillWanted:
		r.chargedTo = r.caller
		request.leave = leave
		request.stopWanting()
	case err == nil:
		leave()
	}
	return nil
}
