package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/git/treesize"
)

const (
	// recentMemory bounds a node's cache of commits and trees, and maxRecentObject is the largest that it takes.
	recentMemory    = 32 << 20
	maxRecentObject = 1 << 20
	// entryOverhead is about what the cache needs for an object besides its data.
	entryOverhead = 256
)

func memoryOf(o object.Object) int64 { return int64(len(o.Data)) + entryOverhead }

// budget is what may be read for one result. Each object costs its memoryOf.
type budget int64

const (
	// shortBudget is what may be read without a slot, or in the publisher: some 15,000 commits, or a few large trees.
	shortBudget budget = 8 << 20
	longBudget  budget = 1 << 30
)

var errOverBudget = fault.New(fault.TooLarge, "too large: the two histories are too far apart: merge in a clone, and push the result")

// objects reads and makes the objects of one result. It is a treesize.Stored.
type objects struct {
	// Stored has the repository's objects, and pushed has those that came with the request.
	treesize.Stored
	pushed pack.Packs

	format object.Format
	recent *lru.Cache[object.ID, object.Object]
	// madeByGit outlives this result.
	madeByGit *gitResults
	budget    budget

	made      map[object.ID]object.Object
	madeBytes int
}

// Read returns an object of up to limit bytes, or false if it does not exist. id must come from a link, or be known to exist.
func (o *objects) Read(ctx context.Context, id object.ID, limit int64) (found object.Object, ok bool, err error) {
	if found, ok := o.unstored(id); ok {
		return found, true, nil
	}
	if id == o.format.EmptyTree() {
		return object.Object{ID: id, Type: object.Tree}, true, nil
	}
	found, ok = o.recent.Get(id)
	if !ok {
		found, ok, err = o.readPacked(ctx, id, min(limit, int64(o.budget)))
		if errors.Is(err, pack.ErrDeclined) {
			err = errOverBudget
		}
		if err != nil || !ok {
			return found, false, err
		}
		o.remember(found)
	}
	o.budget -= budget(memoryOf(found))
	if o.budget <= 0 {
		return found, false, errOverBudget
	}
	return found, true, ctx.Err()
}

func (o *objects) readPacked(ctx context.Context, id object.ID, limit int64) (object.Object, bool, error) {
	if found, ok, err := o.pushed.Read(id, limit); ok || err != nil {
		return found, ok, err
	}
	return o.Stored.Read(ctx, id, limit)
}

// get is Read for an object that must exist.
func (o *objects) get(ctx context.Context, id object.ID) (object.Object, error) {
	return o.getUpTo(ctx, id, pack.NoLimit)
}

// getUpTo is like get, but fails with errOverBudget for an object of more than limit bytes.
func (o *objects) getUpTo(ctx context.Context, id object.ID, limit int64) (object.Object, error) {
	found, ok, err := o.Read(ctx, id, limit)
	if err == nil && !ok {
		err = fmt.Errorf("the repository lacks %s, which another object links to", id)
	}
	return found, err
}

// getter returns get as the function that packages ancestry and merge take.
func (o *objects) getter(ctx context.Context) func(object.ID) (object.Object, error) {
	return func(id object.ID) (object.Object, error) { return o.get(ctx, id) }
}

// treeOf returns a commit's tree, or the empty tree for object.None.
func (o *objects) treeOf(ctx context.Context, commit object.ID) (object.ID, error) {
	if commit == object.None {
		return o.format.EmptyTree(), nil
	}
	found, err := o.get(ctx, commit)
	if err != nil {
		return object.None, err
	}
	tree, _, err := o.format.TreeAndParents(found)
	return tree, err
}

// unstored returns an object that the landing made, in process or through git.
func (o *objects) unstored(id object.ID) (object.Object, bool) {
	if found, ok := o.made[id]; ok {
		return found, true
	}
	found, ok := o.madeByGit.objects[id]
	return found, ok
}

func (o *objects) add(made object.Object) {
	o.made[made.ID] = made
	o.madeBytes += len(made.Data)
	o.remember(made) // The next landing on the branch starts from it.
}

func (o *objects) remember(found object.Object) {
	if found.Type != object.Blob && len(found.Data) <= maxRecentObject {
		o.recent.Put(found.ID, found)
	}
}

func (o *objects) checkMadeSize() error {
	if o.madeBytes+o.madeByGit.bytes > stock.MaxMerged {
		return stock.ErrMergeTooLarge
	}
	return nil
}

// collect returns the objects that the landing made and that tip reaches. It leaves out those of abandoned attempts.
func (o *objects) collect(tip object.ID) (collected []object.Object, err error) {
	seen := map[object.ID]bool{}
	visit := func(id object.ID) {
		if found, ok := o.unstored(id); ok && !seen[id] {
			seen[id] = true
			collected = append(collected, found)
		}
	}
	visit(tip)
	for i := 0; i < len(collected); i++ {
		for link, linkErr := range o.format.Links(collected[i]) {
			err = cmp.Or(err, linkErr)
			visit(link.ID)
		}
	}
	return collected, err
}
