package landing

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/merge"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo/stockview"
)

// gitResults has what git has merged for one landing, by the exact inputs of each merge.
type gitResults struct {
	// texts has merged blobs, and trees has merged root trees.
	texts, trees map[merge.Versions]object.ID
	// objects are those that git made, and bytes is their size.
	objects map[object.ID]object.Object
	bytes   int
}

func (g *gitResults) add(made []object.Object) {
	if g.objects == nil {
		g.objects = map[object.ID]object.Object{}
		g.texts = map[merge.Versions]object.ID{}
		g.trees = map[merge.Versions]object.ID{}
	}
	for _, o := range made {
		g.objects[o.ID] = o
		g.bytes += len(o.Data)
	}
}

// mergeWithGit has git merge three trees or, if there is no Base, two commits. Git gets all the repository's packs.
func (b *builder) mergeWithGit(ctx context.Context, versions merge.Versions) (object.ID, error) {
	if tree, known := b.byGit.trees[versions]; known {
		return tree, nil
	}
	if !b.mayRunGit {
		return object.None, &NeedsGit{}
	}
	unstored := maps.Clone(b.made)
	maps.Copy(unstored, b.byGit.objects)
	commits := versions
	if versions.Base != object.None {
		var err error
		commits, err = b.makeUpCommits(versions, unstored)
		if err != nil {
			return object.None, err
		}
	}
	extra, err := pack.Build(b.format, slices.Collect(maps.Values(unstored)))
	if err != nil {
		return object.None, err
	}
	var merged stock.Merged
	err = stockview.With(ctx, b.input.Base, nil, func(view *stock.View) (err error) {
		for _, p := range append(slices.Clip(b.input.Objects.Packs), extra) {
			err = errors.Join(err, view.WritePack(stock.Copying(p)))
		}
		if err == nil {
			merged, err = b.service.quarantine.Git.MergeTree(ctx, view, commits.Ours, commits.Theirs)
		}
		return err
	})
	if err != nil {
		return object.None, err
	}
	if merged.Tree == object.None {
		return object.None, merge.NewConflict(merged.Conflicts)
	}
	b.byGit.add(merged.Objects)
	b.byGit.trees[versions] = merged.Tree
	return merged.Tree, b.checkMadeSize()
}

// makeUpCommits adds to objects a commit for each tree, such that the base is the parent of the other two. Git
// 2.39 cannot be told which merge base to use.
func (b *builder) makeUpCommits(trees merge.Versions, objects map[object.ID]object.Object) (commits merge.Versions, err error) {
	nobody := object.Person{Name: "nobody", Time: time.Unix(0, 0).UTC()}
	makeUp := func(side string, tree object.ID, parents ...object.ID) object.ID {
		commit, commitErr := b.format.NewCommit(tree, parents, nobody, object.Description{Author: nobody.String(), Message: side})
		err = errors.Join(err, commitErr)
		objects[commit.ID] = commit
		return commit.ID
	}
	commits.Base = makeUp("base", trees.Base)
	commits.Ours = makeUp("ours", trees.Ours, commits.Base)
	commits.Theirs = makeUp("theirs", trees.Theirs, commits.Base)
	return commits, err
}

// checkResultsOfGit puts what git has made through the checks of a push. Two files that passed them can
// merge into one that does not.
func (l *Landing) checkResultsOfGit(ctx context.Context, result *Result) error {
	if l.byGit.objects == nil {
		return nil
	}
	all := l.input.Objects
	made, err := pack.Build(l.input.Base.Format, result.Objects)
	if err != nil {
		return err
	}
	all.Packs = append(slices.Clip(all.Packs), made)
	return l.service.quarantine.CheckMerged(ctx, l.input.Base, result.Objects, all)
}
