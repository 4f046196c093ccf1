package upload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/cache"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/trace"
)

// Archive serves git archive --remote.
func (s *Service) Archive(ctx context.Context, c Conversation) error {
	request, err := protocol.ReadArchive(c.limited())
	if err != nil {
		return tellFault(ctx, c.Out, err)
	}
	snap, err := s.open(ctx, c)
	if err != nil {
		return err
	}
	refs, err := snap.Refs(ctx)
	if err != nil {
		return err
	}
	// Through the cache, so that a slow client does not hold up a git process.
	key := cache.Key{Repo: snap.Repo, Digest: sha256.Sum256(fmt.Appendf(request, "archive %d", snap.Seq)), Derived: true}
	err = s.Responses.Serve(ctx, key, c.Out, func(ctx context.Context, w cache.Output) error {
		return w.InTurn(ctx, s.Git.Queries, func() error {
			return s.relayGit(ctx, snap, refs.Scan(""), w, func(view *stock.View, out io.Writer) error {
				return s.Git.UploadArchive(ctx, view, stock.RemoteArchive{Request: request, Head: snap.Head, MaxSize: stock.MaxAnswer(snap.Size())}, out)
			})
		})
	})
	if f, ok := errors.AsType[*failure](err); ok && errors.As(f.error, new(*stock.Failure)) {
		trace.From(ctx).Refuse(f.error) // Only git checks the revision and the paths.
	}
	return tellFailure(ctx, c.Out, err)
}
