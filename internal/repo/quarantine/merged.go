package quarantine

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/fsck"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/treesize"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/visible"
)

// CheckMergedTree refuses a root tree that the server has put together, if clients could not check it out.
func (q *Quarantine) CheckMergedTree(ctx context.Context, f object.Format, tree object.ID, objects treesize.Stored) error {
	return rejectMerged(markBadPack(q.trees.CheckStored(ctx, f, tree, objects)))
}

// CheckMerged checks the objects that a merge made, some of which came from git. all must have them.
//
// Their entries come from trees that have passed the checks of a push. What is new is the text of
// merged files, and the names that renames give to files. So it puts each doubtful file into a tree of its own,
// and checks those trees and the new blobs as it would a pushed pack.
func (q *Quarantine) CheckMerged(ctx context.Context, base *snapshot.Snapshot, made []object.Object, all Union) error {
	doubtful := map[object.ID]object.Object{}
	for _, o := range made {
		if o.Type == object.Blob && int64(len(o.Data)) > q.limits.ObjectSize {
			doubtful[o.ID] = o
		}
		if err := checkLinksExist(ctx, base.Format, o, all); err != nil {
			return err
		}
		if o.Type != object.Tree {
			continue
		}
		if err := addDoubtfulFiles(ctx, base.Format, o, all, doubtful); err != nil {
			return err
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	return rejectMerged(q.checkAlone(ctx, base, doubtful))
}

// checkLinksExist notices an object of git's that was lost from the cache directory before it was read.
func checkLinksExist(ctx context.Context, f object.Format, o object.Object, all Union) error {
	for link, err := range f.Links(o) {
		if err != nil {
			return err
		}
		_, exists, err := all.Type(ctx, link.ID)
		if err != nil {
			return err
		}
		if !exists && link.ID != f.EmptyTree() {
			return fmt.Errorf("the merged %s %s links to %s, which git did not write", o.Type, o.ID, link.ID)
		}
	}
	return nil
}

// addDoubtfulFiles adds each file of a tree that fsck might refuse, and a tree that has only that file.
func addDoubtfulFiles(ctx context.Context, f object.Format, tree object.Object, all Union, doubtful map[object.ID]object.Object) error {
	readBlob := func(id object.ID) ([]byte, bool, error) {
		blob, found, err := all.Read(ctx, id, pack.NoLimit)
		return blob.Data, found, err
	}
	for entry := range f.Entries(tree.Data) {
		if t, _ := entry.Mode.Type(); t != object.Blob {
			continue
		}
		alone := object.Object{Type: object.Tree, Data: fmt.Appendf(nil, "%o %s\x00%s", entry.Mode, entry.Name, entry.ID)}
		clean, err := fsck.IsClean(f, alone, readBlob)
		if err != nil {
			return err
		}
		if clean {
			continue
		}
		alone, hashErr := f.New(object.Tree, alone.Data)
		blob, _, readErr := all.Read(ctx, object.ID(entry.ID), maxSmallExpanded)
		if err := errors.Join(hashErr, readErr); err != nil {
			return err
		}
		doubtful[alone.ID] = alone
		doubtful[blob.ID] = blob
	}
	return nil
}

// checkAlone checks objects that link to no others, as if they were pushed to an empty repository.
func (q *Quarantine) checkAlone(ctx context.Context, base *snapshot.Snapshot, objects map[object.ID]object.Object) error {
	var data bytes.Buffer
	if err := pack.Write(&data, base.Format, slices.Collect(maps.Values(objects))); err != nil {
		return err
	}
	incoming, err := q.Receive(bufio.NewReader(&data), base.Format, nil)
	if err != nil {
		return err
	}
	defer incoming.Close()
	empty := snapshot.Empty(base.Blobs(), base.Repo, base.Format)
	none := visible.NewFinder().Objects(empty, visible.Grantee)
	defer none.Close()
	_, err = incoming.Check(ctx, empty, none)
	return err
}

// rejectMerged turns a BadPack into a refusal of the merge, since the pack that the client sent is not to blame.
func rejectMerged(err error) error {
	if bad, ok := errors.AsType[*BadPack](err); ok {
		return fault.New(fault.Rejected, "rejected: the merged files fail a check: "+bad.Error())
	}
	return err
}
