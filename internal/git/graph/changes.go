package graph

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

const (
	// maxChanges is the most changes that are listed for one commit. Without a bound, a history that
	// alternates between two large trees would have lists far larger than its pack.
	maxChanges = 1024
	// MaxBases is how many trees one tree is compared with. Leaving out the others only finds more changes.
	MaxBases = 8
)

// Change is a tree or a blob that a commit brought in.
type Change struct {
	Object pack.Number
	// Old is the version of that file or directory in a parent, or pack.NoNumber.
	Old    pack.Number
	IsBlob bool
	// IsRepeat is a hint that one of the graph file's commits brought the object in before.
	IsRepeat bool
}

// Changes lists every tree and blob that a commit has and its parents lack, and perhaps a few others. The
// list is valid until the next call. If it would be long, Changes reports false, and the caller must use
// Diff instead, which lets it skip the trees that it has seen before.
func (h *History) Changes(ctx context.Context, commit pack.Number) (changes []Change, listed bool, err error) {
	changes, listed, stored, err := h.changesInFile(ctx, commit)
	if stored || err != nil {
		return changes, listed, err
	}
	list, cached, err := h.Memo(ctx, commit)
	if err == nil && !cached {
		if list, err = h.findChanges(ctx, commit); err == nil {
			err = h.SetMemo(ctx, commit, list)
		}
	}
	if err != nil {
		return nil, false, err
	}
	changes, listed, err = h.numberChanges(ctx, list)
	for i, change := range changes {
		changes[i].IsRepeat = h.file != nil && h.InFirstPack(change.Object)
	}
	return changes, listed, err
}

// StoredChanges is like Changes, but lists nothing unless the graph file has the list. So it reads no tree.
func (h *History) StoredChanges(ctx context.Context, commit pack.Number) ([]Change, error) {
	changes, _, _, err := h.changesInFile(ctx, commit)
	return changes, err
}

func (h *History) changesInFile(ctx context.Context, commit pack.Number) (changes []Change, listed, stored bool, err error) {
	stored, err = h.inFile(ctx, commit)
	if !stored {
		return nil, false, false, err
	}
	h.changes, listed, err = h.file.appendChanges(ctx, h.changes[:0], commit)
	if err != nil {
		return nil, false, false, h.dropFileIfUnreadable(err)
	}
	return h.changes, listed, true, nil
}

// idList encodes a commit's changes by id and not by Number, so it is valid in any Set. It is empty if they
// are too many. Otherwise it is a zero byte, which tells no changes from too many, and then for each change:
//
//	flags:1  id  the old id, if flags has hasOld
type idList []byte

const (
	isBlob = 1 << iota
	hasOld
)

var errTooManyChanges = errors.New("the commit has too many changes to list")

func (h *History) findChanges(ctx context.Context, n pack.Number) (idList, error) {
	commit, err := h.Commit(ctx, n)
	if err != nil {
		return nil, err
	}
	diff, err := h.DiffOf(ctx, commit.Tree, commit.Parents)
	if err != nil {
		return nil, err
	}
	list := idList{0}
	seen := map[object.ID]bool{}
	err = h.Diff(ctx, diff, func(entry Entry) (descend bool, _ error) {
		if seen[entry.ID] {
			return false, nil
		}
		if len(seen) == maxChanges {
			return false, errTooManyChanges
		}
		seen[entry.ID] = true
		list = list.add(entry)
		return true, nil
	})
	if errors.Is(err, errTooManyChanges) {
		return nil, nil
	}
	return list, err
}

func (l idList) add(entry Entry) idList {
	var flags byte
	if entry.Type == object.Blob {
		flags |= isBlob
	}
	if entry.Old != object.None {
		flags |= hasOld
	}
	l = append(l, flags)
	l = append(l, entry.ID...)
	return append(l, entry.Old...)
}

func (h *History) numberChanges(ctx context.Context, list idList) (changes []Change, listed bool, err error) {
	if len(list) == 0 {
		return nil, false, nil
	}
	size := h.Format().Size()
	h.changes = h.changes[:0]
	for rest := string(list[1:]); rest != ""; {
		flags := rest[0]
		change := Change{Old: pack.NoNumber, IsBlob: flags&isBlob != 0}
		change.Object, err = h.RequireNumber(ctx, object.ID(rest[1:1+size]))
		rest = rest[1+size:]
		if err == nil && flags&hasOld != 0 {
			change.Old, err = h.RequireNumber(ctx, object.ID(rest[:size]))
			rest = rest[size:]
		}
		if err != nil {
			return nil, false, err
		}
		h.changes = append(h.changes, change)
	}
	return h.changes, true, nil
}

// DiffOf returns the comparison of a tree with the trees of some commits.
func (h *History) DiffOf(ctx context.Context, tree pack.Number, commits []pack.Number) (diff Diff, err error) {
	if diff.Tree, err = h.IDOf(ctx, tree); err != nil {
		return diff, err
	}
	for _, n := range commits[:min(len(commits), MaxBases)] {
		commit, err := h.Commit(ctx, n)
		if err != nil {
			return diff, err
		}
		base, err := h.IDOf(ctx, commit.Tree)
		if err != nil {
			return diff, err
		}
		diff.Bases = append(diff.Bases, base)
	}
	return diff, nil
}
