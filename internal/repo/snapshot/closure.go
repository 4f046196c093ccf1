package snapshot

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
)

// maxBroken is the most ids that BrokenLinks returns.
const maxBroken = 1 << 16

var errEnough = errors.New("enough broken links")

// BrokenLinks follows the links from the pack at a place in the list. It returns the targets that no pack
// holds with the expected type, up to maxBroken of them.
func (o *Objects) BrokenLinks(ctx context.Context, place int) (broken []object.ID, err error) {
	p, err := o.WholePack(ctx, place)
	if err != nil {
		return nil, err
	}
	err = p.VisitLinks(func(link object.Link) error {
		t, ok := p.Index.Type(link.ID)
		if !ok {
			var err error
			if t, ok, err = o.Type(ctx, link.ID); err != nil {
				return err
			}
		}
		if !ok || t != link.Type {
			broken = append(broken, link.ID)
			if len(broken) == maxBroken {
				return errEnough
			}
		}
		return ctx.Err()
	})
	if errors.Is(err, errEnough) {
		return broken, nil
	}
	return broken, err
}

// BrokenRefs returns the refs that point at objects which no pack holds.
func (o *Objects) BrokenRefs(ctx context.Context, refs reftable.Stack) (broken []object.Ref, _ error) {
	for ref := range refs.Scan("") {
		_, ok, err := o.Type(ctx, ref.ID)
		if err != nil {
			return nil, err
		}
		if !ok {
			broken = append(broken, ref)
		}
	}
	return broken, nil
}
