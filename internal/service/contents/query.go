package contents

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/git/treewalk"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/stockview"
)

// minExtractLimit is a size that a pack of one question's objects may have in any repository.
const minExtractLimit = 16 << 20

// gitQuery is a command for stock git. It names objects by id, so its output depends on no ref, except on the tags if
// needsTags is set.
type gitQuery struct {
	stock.Query
	// needs finds the objects that git will read. If it is nil, or fails with pack.ErrDeclined, git gets the
	// whole packs, and the tags if needsTags is set.
	needs     func(context.Context, treewalk.Reader) (*pack.Numbers, error)
	needsTags bool
}

// runQuery writes git's output to w.
func (r *Reader) runQuery(ctx context.Context, q gitQuery, w io.Writer) error {
	var tags iter.Seq[object.Ref]
	var tagsSeq uint64
	if q.needsTags {
		tags = r.refs.Scan(refname.Tags)
		tagsSeq = r.TagsSeq
	}
	return r.serve(ctx, fmt.Sprintf("%s %d", q.Query, tagsSeq), w, func(ctx context.Context, objects *snapshot.Objects, w io.Writer) error {
		out := &stock.LimitedWriter{W: w, Limit: stock.MaxAnswer(r.Size())}
		repeatable := func() bool { return !out.Started() }
		run := func(view *stock.View) error { return r.service.Git.RunQuery(ctx, view, q.Query, out) }
		if q.needs != nil {
			needed, err := q.needs(ctx, treewalk.Reader{Set: objects.Set, MaxSize: maxParsedObject})
			if err == nil {
				err = stockview.WithPack(ctx, r.Snapshot, r.extractor(ctx, objects, needed), repeatable, run)
			}
			if !errors.Is(err, pack.ErrDeclined) {
				return err
			}
		}
		return stockview.WithRetryIf(ctx, r.Snapshot, tags, repeatable, run)
	})
}

// extractor returns the writer of a pack of the needed objects. Objects that lose their delta bases grow, so it
// declines once the pack is larger than both minExtractLimit and the whole packs.
func (r *Reader) extractor(ctx context.Context, objects *snapshot.Objects, needed *pack.Numbers) stock.PackWriter {
	return func(w io.Writer) ([]byte, error) {
		return objects.Extract(ctx, w, needed, max(r.Size(), minExtractLimit), r.service.LargeObjects.Do)
	}
}
