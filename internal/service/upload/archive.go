package upload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pktline"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/stockview"
)

// Archive serves git archive --remote.
func (s *Service) Archive(ctx context.Context, conn Connection) error {
	archive, err := protocol.ReadArchive(conn.requestReader())
	if err != nil {
		return writeRequestError(ctx, conn.Out, err)
	}
	view, err := conn.Open()
	if err != nil {
		return err
	}
	if archive.Revision != "" {
		id, err := s.resolve(ctx, view, archive.Revision)
		if err != nil {
			return writeRequestError(ctx, conn.Out, orAskForToken(view, err))
		}
		archive.Revision = id.String()
	}
	request := archive.Encode()
	refs, err := view.Refs(ctx)
	if err != nil {
		return err
	}
	// The archive goes through the cache, so that a slow client does not hold up a git process.
	key := cache.Key{Repo: view.Repo, Digest: sha256.Sum256(fmt.Appendf(request, "archive %d", view.Seq)), Derived: true}
	trace.From(ctx).SetContent(trace.Download)
	err = s.Responses.Serve(ctx, key, conn.Out, func(ctx context.Context, w cache.Output) error {
		return w.WithSlot(ctx, s.Git.Queries, func() error {
			return s.runArchive(ctx, view, refs.Scan(""), request, w)
		})
	})
	if failure, ok := errors.AsType[*midAnswerError](err); ok && errors.As(failure.error, new(*stock.Failure)) {
		trace.From(ctx).Refuse(failure.error) // Only git checks the paths and the options.
	}
	return writeMidAnswerError(ctx, conn.Out, err)
}

// runArchive has git answer a request, in a directory with the view's packs and the given refs.
func (s *Service) runArchive(ctx context.Context, view *access.View, refs iter.Seq[object.Ref], request []byte, w io.Writer) error {
	archive := stock.RemoteArchive{Request: request, Head: view.Head, MaxSize: stock.MaxAnswer(view.Size())}
	out := &heldStart{w: w}
	ran := false
	err := stockview.WithRetryIf(ctx, view.Snapshot, refs, func() bool { return !out.released }, func(dir *stock.View) error {
		*out = heldStart{w: w, began: time.Now()}
		ran = true
		return s.Git.UploadArchive(ctx, dir, archive, out)
	})
	if err != nil && (ctx.Err() != nil || !ran) {
		return err
	}
	return out.end(err)
}

// The start of an archive is held back until it is this large or this old, so that git can be run again if
// the cache has lost one of its files.
const (
	holdSize = 32 << 10
	holdTime = 500 * time.Millisecond
)

// heldStart holds back the start of an answer, whose writes are whole packets.
type heldStart struct {
	w        io.Writer
	began    time.Time
	pending  []byte
	released bool
}

func (h *heldStart) Write(p []byte) (int, error) {
	h.pending = append(h.pending, p...)
	if !h.released && len(h.pending) < holdSize && time.Since(h.began) < holdTime {
		return len(p), nil
	}
	return len(p), h.release()
}

func (h *heldStart) release() error {
	_, err := h.w.Write(h.pending)
	h.released = h.released || len(h.pending) > 0
	h.pending = h.pending[:0]
	return err
}

// end passes on the rest of the answer. Only an archive that git completed gets the flush that ends it.
func (h *heldStart) end(cause error) error {
	if cause == nil {
		h.pending = append(h.pending, pktline.Flush...)
	}
	err := h.release()
	switch {
	case err != nil || cause == nil:
		return err
	case h.released:
		return &midAnswerError{cause, onSideband}
	}
	return &midAnswerError{cause, inPackets}
}
