package contents

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/stockview"
)

// gitQuery is a command for stock git. It names objects by id, so its output depends on no ref, except on the tags if
// needsTags is set.
type gitQuery struct {
	stock.Query
	needsTags bool
	// size is the length of the output, if that is known.
	size int64
}

// runQuery writes git's output to w. Identical queries share one run and its cached output, so a slow
// client does not hold up a git process.
func (r *Reader) runQuery(ctx context.Context, q gitQuery, w io.Writer) error {
	var tags iter.Seq[object.Ref]
	var tagsSeq uint64
	if q.needsTags {
		tags = r.refs.Scan(refname.Tags)
		tagsSeq = r.TagsSeq
	}
	key := cache.Key{Repo: r.Repo, Digest: sha256.Sum256(fmt.Appendf(nil, "%s %d", q.Query, tagsSeq)), Derived: true}
	return r.service.Responses.Serve(ctx, key, keepalive.Unbuffered(w), func(ctx context.Context, w cache.Output) error {
		holder := &lastByteHolder{w: w}
		out := &stock.LimitedWriter{W: holder, Limit: max(q.size, stock.MaxAnswer(r.Size()))}
		if err := w.WithSlot(ctx, r.service.Git.Queries, func() error { return r.runOnPacks(ctx, q.Query, tags, out) }); err != nil {
			return err
		}
		return holder.releaseAll()
	})
}

// runOnPacks runs git on the snapshot's packs. It may start git over, but only while nothing has been
// written.
func (r *Reader) runOnPacks(ctx context.Context, q stock.Query, refs iter.Seq[object.Ref], out *stock.LimitedWriter) error {
	return stockview.WithRetryIf(ctx, r.Snapshot, refs, func() bool { return !out.Started() }, func(view *stock.View) error {
		return r.service.Git.RunQuery(ctx, view, q, out)
	})
}

// lastByteHolder holds back the last byte until releaseAll. A client that was told a response's length
// would take it for complete once it had all the bytes, even if git then failed.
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

// queryIDs runs a query whose answer is a short list of ids. It ignores a "^" before an id.
func (r *Reader) queryIDs(ctx context.Context, q stock.Query) (ids []object.ID, err error) {
	var answer strings.Builder
	if err := r.runQuery(ctx, gitQuery{Query: q}, &answer); err != nil {
		return nil, err
	}
	for line := range strings.FieldsSeq(answer.String()) {
		id, err := r.Format.ParseID(strings.TrimPrefix(line, "^"))
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}
