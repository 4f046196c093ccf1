package quarantine

import (
	"bufio"
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/visible"
)

// checkNothingHidden refuses a pack that git completed, if it takes a delta's base from the
// hidden objects of a fork or links to one. Git cannot tell those from the others. The errors
// are those for an object that is not there.
func (in *Incoming) checkNothingHidden(ctx context.Context, completed pack.Pack, stored *visible.Objects) error {
	if stored.ShowsAll() {
		return nil
	}
	for base := range completed.Index.From(in.sentEnd()) {
		if err := refuseIfHidden(ctx, stored, base, stock.ErrMissingBase); err != nil {
			return err
		}
	}
	return completed.DistinctLinks(func(_ object.ID, link object.Link) error {
		if _, inPack := completed.Index.Type(link.ID); inPack {
			return nil
		}
		return refuseIfHidden(ctx, stored, link.ID, stock.BrokenLink(link.ID))
	})
}

// withoutHidden returns the error to report for a pack that git refused. What git says of an
// object that it built from a hidden base would tell of that base's content.
func (in *Incoming) withoutHidden(ctx context.Context, refusal error, stored *visible.Objects) error {
	if stored.ShowsAll() || in.stats.RefDeltas == 0 {
		return refusal
	}
	sent, err := in.spool.Content()
	if err != nil {
		return err
	}
	err = pack.EachNamedBase(bufio.NewReader(sent), in.format, in.limits, func(base object.ID) error {
		return refuseIfHidden(ctx, stored, base, stock.ErrMissingBase)
	})
	if err != nil {
		return err
	}
	return refusal
}

func refuseIfHidden(ctx context.Context, stored *visible.Objects, id object.ID, refusal error) error {
	hidden, err := stored.Hides(ctx, id)
	if err == nil && hidden {
		return refusal
	}
	return err
}
