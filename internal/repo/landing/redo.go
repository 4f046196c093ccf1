package landing

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// redo builds the result for a later tip, if the plan holds for it.
func (b *builder) redo(ctx context.Context, tip object.ID) (*Result, error) {
	if tip == object.None || b.plan.tip == object.None {
		return nil, ErrOutdated
	}
	// rebaseOrMerge tries both a rebase and a merge, and only the result that it chose has passed checkResultsOfGit.
	// On another tip it could choose the other.
	if b.Strategy == Rebase && b.byGit.objects != nil && slices.ContainsFunc(b.plan.incoming, isMerge) {
		return nil, ErrOutdated
	}
	holds, err := b.planHoldsFor(ctx, tip)
	if err != nil {
		return nil, err
	}
	if !holds {
		return nil, ErrOutdated
	}
	return b.build(ctx, tip)
}

// maxLinearWalk is how many commits planHoldsFor follows before it suspects that the branch was set back.
const maxLinearWalk = 1024

// planHoldsFor reports whether tip descends from the plan's tip, and has gained no commit that invalidates the plan.
func (b *builder) planHoldsFor(ctx context.Context, tip object.ID) (bool, error) {
	// Mostly a straight line of commits leads back to the plan's tip. That is much cheaper to follow than to compare.
	for range maxLinearWalk {
		if tip == b.plan.tip || b.plan.invalidatedBy[tip] {
			return tip == b.plan.tip, nil
		}
		commit, err := b.get(ctx, tip)
		if err != nil {
			return false, err
		}
		parent, isOnly := b.format.OnlyParent(commit.Data)
		if !isOnly {
			break
		}
		tip = parent
	}
	moved, err := ancestry.Compare(b.format, b.getter(ctx), b.plan.tip, tip)
	invalidates := func(commit ancestry.Commit) bool { return b.plan.invalidatedBy[commit.ID] }
	return slices.Contains(moved.Bases, b.plan.tip) && !slices.ContainsFunc(moved.Theirs, invalidates), err
}
