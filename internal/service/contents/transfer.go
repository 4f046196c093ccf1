package contents

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/plan"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	// A transfer takes no slot until it has looked at this many commits, or has this many bytes to send or
	// to build.
	maxCommitsWithoutSlot = 256
	maxBytesWithoutSlot   = 1 << 20

	transferWriteSize = 64 << 10
)

// transfer is a fetch from another repository, in which a Writer's repository is the client. It opens the
// source's objects again, so that it can go on while the source's Reader is in use. It must be closed.
type transfer struct {
	service *Service
	objects *snapshot.Objects
	plan    *pack.Plan
	// leaveSlot is nil unless the transfer holds a slot.
	leaveSlot func()
}

// packFrom returns a pack with what commit reaches in source, and w's repository lacks or hides. The pack
// may be thin or empty. The caller must close it, and need not keep source open until then.
func (w *Writer) packFrom(ctx context.Context, source *Reader, commit object.ID) (io.ReadCloser, error) {
	t, err := w.planTransfer(ctx, source, commit)
	if err != nil {
		return nil, err
	}
	size, err := t.objects.StoredSize(ctx, &t.plan.Objects, maxBytesWithoutSlot)
	if err == nil && size > maxBytesWithoutSlot {
		err = t.takeSlot(ctx)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	stream := &packStream{PipeReader: reader, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(stream.done)
		err := t.send(ctx, writer)
		t.close()
		writer.CloseWithError(damageIfMissing(err))
	}()
	return stream, nil
}

// packStream is a pack that is produced as it is read.
type packStream struct {
	*io.PipeReader
	cancel context.CancelFunc
	done   chan struct{}
}

// Close returns once the producer has stopped and left its slot.
func (s *packStream) Close() error {
	s.cancel()
	err := s.PipeReader.Close()
	<-s.done
	return err
}

func (w *Writer) planTransfer(ctx context.Context, source *Reader, commit object.ID) (*transfer, error) {
	if err := w.checkTransfer(ctx, source, commit); err != nil {
		return nil, err
	}
	t := &transfer{service: w.service, objects: source.Snapshot.Objects()}
	if err := t.makePlan(ctx, w.Reader, commit); err != nil {
		t.close()
		return nil, damageIfMissing(err)
	}
	return t, nil
}

// checkTransfer checks only the commit itself, since everything that a visible commit reaches is visible too.
func (w *Writer) checkTransfer(ctx context.Context, source *Reader, commit object.ID) error {
	if source.Format != w.Format {
		return invalid("the source repository has the object format %s, and %s has %s: commits cannot move between them",
			source.Format, w.name, w.Format)
	}
	t, found, err := source.objects.Type(ctx, commit)
	if err == nil && (!found || t != object.Commit) {
		return fault.Errorf(fault.NoSuchRevision, "no such revision: the source repository has no commit %s", commit)
	}
	return err
}

func (t *transfer) makePlan(ctx context.Context, target *Reader, commit object.ID) error {
	haves, err := t.findCommon(ctx, target, commit)
	if err != nil {
		return err
	}
	fetch := &protocol.Fetch{Wants: []object.ID{commit}, Haves: haves, Thin: true}
	planner, err := plan.New(ctx, t.objects.History, nil, fetch, func() error { return t.takeSlot(ctx) })
	if err != nil {
		return err
	}
	t.plan, err = planner.Plan(ctx)
	return err
}

// findCommon follows the history of tip, and returns the first commit on each path that is visible in target.
// The target's refs would not serve as haves, since the source may have none of their present values.
func (t *transfer) findCommon(ctx context.Context, target *Reader, tip object.ID) (common []object.ID, _ error) {
	start, err := t.objects.RequireNumber(ctx, tip)
	if err != nil {
		return nil, err
	}
	var seen pack.Numbers
	looked := 0
	for pending := []pack.Number{start}; len(pending) > 0 && ctx.Err() == nil; pending = pending[1:] {
		if !seen.Add(pending[0]) {
			continue
		}
		looked++
		if looked > maxCommitsWithoutSlot {
			if err := t.takeSlot(ctx); err != nil {
				return nil, err
			}
		}
		id, err := t.objects.IDOf(ctx, pending[0])
		if err != nil {
			return nil, err
		}
		has, err := target.objects.Has(ctx, id)
		if err != nil {
			return nil, err
		}
		if has {
			common = append(common, id)
			continue
		}
		commit, err := t.objects.Commit(ctx, pending[0])
		if err != nil {
			return nil, err
		}
		pending = append(pending, commit.Parents...)
	}
	return common, ctx.Err()
}

func (t *transfer) send(ctx context.Context, w io.Writer) error {
	built := 0
	return t.objects.Send(ctx, w, t.plan, pack.SendOptions{
		OffsetDeltas: true,
		WriteSize:    transferWriteSize,
		WithMemory:   t.service.LargeObjects.Do,
		AfterBuilding: func(size int) error {
			built += size
			if built > maxBytesWithoutSlot {
				return t.takeSlot(ctx)
			}
			return nil
		},
	})
}

// takeSlot does nothing if the transfer has a slot already.
func (t *transfer) takeSlot(ctx context.Context) (err error) {
	if t.leaveSlot == nil {
		t.leaveSlot, err = t.service.FetchSlots.Enter(ctx)
	}
	return err
}

func (t *transfer) close() {
	if t.leaveSlot != nil {
		t.leaveSlot()
	}
	t.objects.Close()
}

// damageIfMissing blames the store for an object that a stored commit links to and no pack has.
func damageIfMissing(err error) error {
	if errors.Is(err, pack.ErrMissingObject) {
		return fmt.Errorf("%w: %w", store.ErrCorrupt, err)
	}
	return err
}
