package upload

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
	"github.com/refkeeper/refkeeper/internal/git/plan"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// These are the most stored bytes that are sent, and the most bytes of objects that are built, without a slot.
const (
	maxSizeWithoutSlot  = 1 << 20
	maxBuiltWithoutSlot = 4 << 20
)

// answer produces the response to one restricted fetch.
//
// It takes a slot only once the work turns out to be long, so that a small fetch never waits behind
// clones. It writes nothing before then, so that a busy server can still refuse the request.
type answer struct {
	*Service
	view  *access.View
	fetch *protocol.Fetch
	out   cache.Output

	// leaveSlot is nil unless the answer holds a slot.
	leaveSlot func()
	// preamble is what comes before the pack. It is valid once hasPreamble is set.
	preamble    []byte
	hasPreamble bool
	// body is nil until the preamble has been written, and takes the rest. With a sideband it is keepAlive.
	body      io.Writer
	keepAlive *keepalive.Sender
	built     int
}

func (a *answer) produce(ctx context.Context) error {
	a.out.KeepOnlyIfRepeated()
	a.keepAlive = &keepalive.Sender{}
	objects := a.view.Snapshot.Objects()
	defer objects.Close()
	err := a.write(ctx, objects)
	a.keepAlive.Stop()
	if a.leaveSlot != nil {
		a.leaveSlot()
	}
	if errors.Is(err, pack.ErrMissingObject) {
		err = fmt.Errorf("%w: %w", store.ErrCorrupt, err)
	}
	if err != nil && a.body != nil && ctx.Err() == nil {
		return errorInPack(a.fetch, err)
	}
	return err
}

func (a *answer) write(ctx context.Context, objects *snapshot.Objects) error {
	refs, err := a.refsIfNeeded(ctx)
	if err != nil {
		return err
	}
	planner, err := plan.New(ctx, objects.History, refs, a.fetch, func() error { return a.takeSlot(ctx) })
	if err != nil {
		return err
	}
	getsPack, err := a.negotiate(ctx, planner)
	if err != nil {
		return err
	}
	if !getsPack {
		_, err := a.out.Write(a.preamble)
		return err
	}
	a.hasPreamble = true
	if err := a.beginIfSlow(); err != nil {
		return err
	}
	planned, err := planner.Plan(ctx)
	if err != nil {
		return err
	}
	return a.sendPack(ctx, objects, planned)
}

// refsIfNeeded returns nil unless the answer depends on refs. Its condition must match responseKey's.
func (a *answer) refsIfNeeded(ctx context.Context) (protocol.Refs, error) {
	if !a.fetch.IncludeTags && !a.fetch.Deepen.Relative {
		return nil, nil
	}
	return a.view.Refs(ctx)
}

// negotiate sets the preamble, and reports whether a pack follows it.
func (a *answer) negotiate(ctx context.Context, planner *plan.Planner) (getsPack bool, err error) {
	ready := false
	if a.fetch.AsksIfReady() {
		if ready, err = planner.Ready(ctx); err != nil {
			return false, err
		}
	}
	var boundary protocol.Boundary
	if a.fetch.NeedsBoundary(ready) {
		if boundary, err = planner.Deepen(ctx); err != nil {
			return false, err
		}
	}
	a.preamble = a.fetch.Preamble(ready, boundary)
	return a.fetch.GetsPack(ready), nil
}

func (a *answer) takeSlot(ctx context.Context) (err error) {
	if a.leaveSlot, err = a.out.TakeSlot(ctx, a.Slots); err != nil {
		return err
	}
	return a.beginIfSlow()
}

// beginIfSlow writes the preamble once that is known and the work is long.
func (a *answer) beginIfSlow() error {
	if !a.hasPreamble || a.leaveSlot == nil {
		return nil
	}
	return a.begin()
}

// begin writes the preamble, unless that was done. From then on, empty packets stop the client from timing out.
func (a *answer) begin() error {
	if a.body != nil {
		return nil
	}
	a.body = a.out
	_, err := a.out.Write(a.preamble)
	if a.fetch.HasSideband() {
		a.keepAlive = keepalive.Start(keepalive.Unbuffered(a.out), a.KeepAlive, pktline.Data.Append(nil, nil))
		a.body = a.keepAlive
	}
	return err
}

// afterBuilding takes a slot in the middle of the pack, if few stored bytes turn out to be large objects.
func (a *answer) afterBuilding(ctx context.Context, size int) (err error) {
	a.built += size
	if a.built > maxBuiltWithoutSlot && a.leaveSlot == nil {
		a.leaveSlot, err = a.Slots.Enter(ctx)
	}
	return err
}

func (a *answer) sendPack(ctx context.Context, objects *snapshot.Objects, planned *pack.Plan) error {
	if a.leaveSlot == nil {
		size, err := objects.StoredSize(ctx, &planned.Objects, maxSizeWithoutSlot)
		if err == nil && size > maxSizeWithoutSlot {
			err = a.takeSlot(ctx)
		}
		if err != nil {
			return err
		}
	}
	if err := a.begin(); err != nil {
		return err
	}
	if a.fetch.HasSideband() && !a.fetch.Quiet {
		message := fmt.Appendf(nil, "Total %s\n", units.Count(planned.Objects.Len(), "object"))
		if _, err := a.body.Write(pktline.Progress.Append(nil, message)); err != nil {
			return err
		}
	}
	w, writeSize := a.fetch.PackWriter(a.body)
	options := pack.SendOptions{
		OffsetDeltas:  a.fetch.OffsetDeltas,
		WriteSize:     writeSize,
		AfterBuilding: func(size int) error { return a.afterBuilding(ctx, size) },
		WithMemory:    a.LargeObjects.Do,
	}
	if err := objects.Send(ctx, w, planned, options); err != nil {
		return err
	}
	a.keepAlive.Stop()
	_, err := a.out.Write(a.fetch.End())
	return err
}
