package contents

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// serve writes the answer to a costly question, which produce makes in a slot. The question's text must
// decide the answer. Identical questions share one run and its cached output, so a slow client does not
// hold up a slot. The run may outlive the Reader, and so has objects of its own.
func (r *Reader) serve(ctx context.Context, question string, w io.Writer, produce func(context.Context, *snapshot.Objects, io.Writer) error) error {
	return r.service.Responses.Serve(ctx, r.answerKey(question), keepalive.Unbuffered(w), func(ctx context.Context, w cache.Output) error {
		objects := r.Snapshot.Objects()
		defer objects.Close()
		holder := &lastByteHolder{w: w}
		if err := w.WithSlot(ctx, r.service.Git.Queries, func() error { return produce(ctx, objects, holder) }); err != nil {
			return err
		}
		return holder.releaseAll()
	})
}

// answerKey returns the key under which the answer to a question is cached.
func (r *Reader) answerKey(question string) cache.Key {
	return cache.Key{Repo: r.Repo, Digest: sha256.Sum256([]byte(question)), Derived: true}
}

// walkLong is serve for a walk of the history. The walk may take as long as git may go without output.
func walkLong[T any](ctx context.Context, r *Reader, question string, walk func(context.Context, *graph.History) (T, error)) (result T, _ error) {
	var answer bytes.Buffer
	err := r.serve(ctx, question, &answer, func(ctx context.Context, objects *snapshot.Objects, w io.Writer) error {
		timeout := r.service.Git.Limits.WalkTimeout(r.Size(), objects.Count())
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		found, err := walk(ctx, objects.History)
		switch {
		case err == nil:
			return gob.NewEncoder(w).Encode(found)
		case errors.Is(ctx.Err(), context.DeadlineExceeded) && objects.IsCold():
			return fmt.Errorf("%w: the history did not arrive within %s, and the part that did is cached: try again", store.ErrUnavailable, timeout)
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return fmt.Errorf("%w: the walk of the history did not end within %s (see the server's --git-stall-timeout)", ErrTooLarge, timeout)
		}
		return err
	})
	if err == nil {
		err = gob.NewDecoder(&answer).Decode(&result)
	}
	return result, err
}

// lastByteHolder holds back the last byte until releaseAll. A client that was told a response's length
// would take it for complete once it had all the bytes, even if its producer then failed.
type lastByteHolder struct {
	w       io.Writer
	pending []byte
}

func (l *lastByteHolder) Write(p []byte) (int, error) {
	l.pending = append(l.pending, p...)
	return len(p), l.release(len(l.pending) - 1)
}

func (l *lastByteHolder) releaseAll() error { return l.release(len(l.pending)) }

func (l *lastByteHolder) release(n int) error {
	if n <= 0 {
		return nil
	}
	_, err := l.w.Write(l.pending[:n])
	l.pending = append(l.pending[:0], l.pending[n:]...)
	return err
}
