package landing

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/git/merge"
	"github.com/refkeeper/refkeeper/internal/git/object"
)

// mergeSource returns the tree of a merge of the source into tip.
func (b *builder) mergeSource(ctx context.Context, tip object.ID) (object.ID, error) {
	if len(b.plan.bases) > 1 {
		return b.mergeWithGit(ctx, merge.Versions{Ours: tip, Theirs: b.Source})
	}
	trees, err := b.treesOf(ctx, merge.Versions{Base: b.plan.bases[0], Ours: tip, Theirs: b.Source})
	if err != nil {
		return object.None, err
	}
	return b.mergeTrees(ctx, trees)
}

func (b *builder) treesOf(ctx context.Context, commits merge.Versions) (trees merge.Versions, err error) {
	trees.Base, err = b.treeOf(ctx, commits.Base)
	if err != nil {
		return trees, err
	}
	trees.Ours, err = b.treeOf(ctx, commits.Ours)
	if err != nil {
		return trees, err
	}
	trees.Theirs, err = b.treeOf(ctx, commits.Theirs)
	return trees, err
}

// mergeTrees returns the tree that "git merge-tree" would give. It asks git for as little as it can.
func (b *builder) mergeTrees(ctx context.Context, trees merge.Versions) (object.ID, error) {
	merged, unmerged, err := b.splice(ctx, trees)
	if len(unmerged) > 0 && err == nil {
		err = b.mergeTextsWithGit(ctx, unmerged)
		if err == nil {
			merged, _, err = b.splice(ctx, trees)
		}
	}
	if errors.Is(err, merge.ErrNeedsFullMerge) {
		return b.mergeWithGit(ctx, trees)
	}
	return merged, err
}

func (b *builder) splice(ctx context.Context, trees merge.Versions) (object.ID, []merge.File, error) {
	splicer := merge.Splicer{Format: b.format, Read: b.getter(ctx), Write: b.add, Texts: b.byGit.texts}
	return splicer.Splice(trees)
}
