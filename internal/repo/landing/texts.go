package landing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/refkeeper/refkeeper/internal/git/merge"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/repo/stockview"
)

// maxTextBytes bounds the versions of files that are held in memory for git to merge. It finds larger ones in the packs.
const maxTextBytes = 16 << 20

// mergeTextsWithGit has git merge the texts of some files, in a repository that holds nothing else. In its
// trees, each file is named by its place in the list. It fails with merge.ErrNeedsFullMerge if the files are too large.
func (b *builder) mergeTextsWithGit(ctx context.Context, files []merge.File) error {
	if !b.mayRunGit {
		return b.textsNeedGit(files)
	}
	objects := map[object.ID]object.Object{}
	trees, err := b.treesOfTexts(ctx, files, objects)
	if err != nil {
		return err
	}
	commits, err := b.makeUpCommits(trees, objects)
	if err != nil {
		return err
	}
	only, err := pack.Build(b.format, slices.Collect(maps.Values(objects)))
	if err != nil {
		return err
	}
	var merged stock.Merged
	err = stockview.WithPack(ctx, b.input.Base, stock.Copying(only), func() bool { return true }, func(view *stock.View) (err error) {
		merged, err = b.service.quarantine.Git.MergeTree(ctx, view, commits.Ours, commits.Theirs)
		return err
	})
	if err != nil {
		return err
	}
	if merged.Tree == object.None {
		return conflictIn(files, merged.Conflicts)
	}
	return b.keepTexts(files, merged, objects)
}

// textsNeedGit returns the error of an attempt that is not allowed to run git. If git has merged whole trees for this
// landing, as it does for large files, the error makes the caller look for that result.
func (b *builder) textsNeedGit(files []merge.File) error {
	if len(b.byGit.trees) > 0 {
		return merge.ErrNeedsFullMerge
	}
	needs := &NeedsGit{}
	for _, file := range files {
		needs.Paths = append(needs.Paths, file.Path)
	}
	return needs
}

// treesOfTexts adds the versions of the files to objects, and a tree for each side.
func (b *builder) treesOfTexts(ctx context.Context, files []merge.File, objects map[object.ID]object.Object) (trees merge.Versions, err error) {
	remaining := int64(maxTextBytes)
	treeOf := func(side func(merge.File) object.ID) object.ID {
		var data []byte
		for i := 0; i < len(files) && err == nil; i++ {
			id := side(files[i])
			objects[id], err = b.getUpTo(ctx, id, remaining)
			remaining -= int64(len(objects[id].Data))
			data = fmt.Appendf(data, "%o %09d\x00%s", object.ModeFile, i, string(id))
		}
		tree, hashErr := b.format.New(object.Tree, data)
		err = errors.Join(err, hashErr)
		objects[tree.ID] = tree
		return tree.ID
	}
	trees.Base = treeOf(func(file merge.File) object.ID { return file.Base })
	trees.Ours = treeOf(func(file merge.File) object.ID { return file.Ours })
	trees.Theirs = treeOf(func(file merge.File) object.ID { return file.Theirs })
	if errors.Is(err, errOverBudget) {
		return trees, merge.ErrNeedsFullMerge
	}
	return trees, err
}

// keepTexts takes the merged blobs out of git's result. given has the objects that git was given.
func (b *builder) keepTexts(files []merge.File, merged stock.Merged, given map[object.ID]object.Object) error {
	var blobs []object.Object
	for _, o := range merged.Objects {
		given[o.ID] = o
		if o.Type == object.Blob {
			blobs = append(blobs, o)
		}
	}
	b.byGit.add(blobs)
	kept := 0
	for entry, err := range b.format.Entries(given[merged.Tree].Data) {
		if _, exists := given[object.ID(entry.ID)]; err != nil || !exists || kept == len(files) {
			break
		}
		b.byGit.texts[files[kept].Versions] = object.ID(entry.ID)
		kept++
	}
	if kept < len(files) {
		return fmt.Errorf("git merged %d of %d files", kept, len(files))
	}
	return b.checkMadeSize()
}

// conflictIn returns the conflict of the files that git names.
func conflictIn(files []merge.File, names []string) error {
	var paths []string
	for _, name := range names {
		place, err := strconv.Atoi(name)
		if err != nil || place >= len(files) {
			return fmt.Errorf("git reports a conflict in the unknown file %q", name)
		}
		paths = append(paths, files[place].Path)
	}
	return merge.NewConflict(paths)
}
