package quarantine

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/treesize"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// treesWithoutSlot is how many stored trees a check may read before it needs a slot.
const treesWithoutSlot = 1000

// withStoredTrees calls walk with a small budget for reading stored trees. If that runs out, it
// takes a slot and calls walk again without a budget. A push of a few bytes can name all the trees
// of a large repository.
func (q *Quarantine) withStoredTrees(ctx context.Context, objects *snapshot.Objects, walk func(treesize.Stored) error) error {
	err := walk(newLimitedTrees(objects))
	if !errors.Is(err, pack.ErrDeclined) {
		return err
	}
	return q.Git.Pushes.Do(ctx, func() error { return walk(objects) })
}

// limitedTrees fails with pack.ErrDeclined when its reads or its bytes are used up.
type limitedTrees struct {
	*snapshot.Objects
	readsLeft, bytesLeft int64
}

func newLimitedTrees(objects *snapshot.Objects) *limitedTrees {
	return &limitedTrees{Objects: objects, readsLeft: treesWithoutSlot, bytesLeft: maxSmallExpanded}
}

func (l *limitedTrees) Read(ctx context.Context, id object.ID, limit int64) (object.Object, bool, error) {
	if l.readsLeft == 0 {
		return object.Object{}, false, pack.ErrDeclined
	}
	tree, found, err := l.Objects.Read(ctx, id, min(limit, l.bytesLeft))
	l.readsLeft--
	l.bytesLeft -= int64(len(tree.Data))
	return tree, found, err
}
