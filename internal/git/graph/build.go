package graph

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/codec"
	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// changesPerObject bounds the size of a graph file. Once it lists that many changes for each object of
// its pack, it lists no more. Real histories have fewer than two.
const changesPerObject = 8

// Build returns the graph file of a pack, which must hold every object that its commits link to. tip
// is the commit that pushes are most likely to build on, or None.
func Build(ctx context.Context, f object.Format, p pack.Pack, tip object.ID) ([]byte, error) {
	b := builder{History: New(pack.NewSet(f, []pack.Storage{p.Storage()}), nil), objects: p.Index.Len()}
	if b.objects >= repeatFlag {
		return nil, fmt.Errorf("a commit graph cannot describe %d objects", b.objects)
	}
	b.changesLeft = changesPerObject * b.objects
	commits, targets, err := b.findCommitsAndTargets(ctx)
	if err != nil {
		return nil, err
	}
	count := 0
	if len(commits) > 0 {
		count = int(commits[len(commits)-1]) + 1
	}
	b.data = binary.BigEndian.AppendUint32(codec.Header(fileMagic, fileVersion), uint32(count))
	b.data = binary.BigEndian.AppendUint32(b.data, uint32(len(targets)))
	for _, id := range slices.Sorted(maps.Keys(targets)) {
		b.data = binary.BigEndian.AppendUint32(append(b.data, id...), uint32(targets[id]))
	}
	b.filters = make([]byte, count*filterSize)
	b.records = len(b.data)
	b.data = append(b.data, make([]byte, count*recordSize)...)
	for _, n := range commits {
		if err := b.addCommit(ctx, n); err != nil {
			return nil, err
		}
	}
	b.data = append(b.data, b.filters...)
	if err := b.addTreeSizes(ctx, commits, tip); err != nil {
		return nil, err
	}
	b.flagRepeats()
	return b.data, nil
}

type builder struct {
	*History
	// objects is how many objects the pack has.
	objects     int
	changesLeft int
	data        []byte
	filters     []byte
	// records is where the records begin in data.
	records int
	// lists has the place of each commit's changes in data.
	lists []ranged.Span
}

// flagRepeats flags each change whose object an older commit, which comes later in the file, brings in too.
func (b *builder) flagRepeats() {
	var seen pack.Numbers
	for _, list := range slices.Backward(b.lists) {
		for offset := list.Start; offset < list.End; offset += changeSize {
			flagged := numberAt(b.data[offset:])
			if !seen.Add(flagged &^ blobFlag) {
				binary.BigEndian.PutUint32(b.data[offset:], uint32(flagged|repeatFlag))
			}
		}
	}
}

// findCommitsAndTargets returns the pack's commits in order, and the objects that its tags lead to.
func (b *builder) findCommitsAndTargets(ctx context.Context) (commits []pack.Number, targets map[object.ID]pack.Number, _ error) {
	targets = map[object.ID]pack.Number{}
	for n := range pack.Number(b.objects) {
		target, t, err := b.Peel(ctx, n, nil)
		if err != nil {
			return nil, nil, err
		}
		if target == n && t == object.Commit {
			commits = append(commits, n)
		}
		if target != n && int(target) < b.objects {
			id, err := b.IDOf(ctx, target)
			if err != nil {
				return nil, nil, err
			}
			targets[id] = target
		}
	}
	return commits, targets, nil
}

func (b *builder) addCommit(ctx context.Context, n pack.Number) error {
	commit, err := b.Commit(ctx, n)
	if err != nil {
		return err
	}
	r := record{date: commit.Date, tree: commit.Tree, parents: uint32(len(commit.Parents)), changes: notListed, list: int64(len(b.data))}
	copied := copy(r.firstParents[:], commit.Parents)
	for _, parent := range commit.Parents[copied:] {
		b.data = binary.BigEndian.AppendUint32(b.data, uint32(parent))
	}
	if err := b.checkInPack(commit.Tree); err != nil {
		return err
	}
	if b.changesLeft > 0 {
		if r.changes, err = b.addChanges(ctx, n); err != nil {
			return err
		}
	}
	filter, err := b.filterOf(ctx, commit)
	if err != nil {
		return err
	}
	copy(b.filters[int(n)*filterSize:], filter[:])
	copy(b.data[b.records+int(n)*recordSize:], r.appendTo(nil))
	return nil
}

// addChanges appends a commit's changes, and returns their count for its record.
func (b *builder) addChanges(ctx context.Context, n pack.Number) (uint32, error) {
	list, err := b.findChanges(ctx, n)
	if err != nil {
		return 0, err
	}
	changes, listed, err := b.numberChanges(ctx, list)
	if err != nil || !listed {
		return notListed, err
	}
	b.lists = append(b.lists, ranged.Span{Start: int64(len(b.data)), End: int64(len(b.data) + len(changes)*changeSize)})
	for _, change := range changes {
		if err := b.checkInPack(change.Object); err != nil {
			return 0, err
		}
		flagged := uint32(change.Object)
		if change.IsBlob {
			flagged |= blobFlag
		}
		b.data = binary.BigEndian.AppendUint32(b.data, flagged)
		b.data = binary.BigEndian.AppendUint32(b.data, uint32(change.Old))
	}
	b.changesLeft -= len(changes)
	return uint32(len(changes)), nil
}

// checkInPack fails for a number past the pack's objects. Only the implicit empty tree has one, which changes
// as packs are added, and so cannot be stored.
func (b *builder) checkInPack(n pack.Number) error {
	if int(n) >= b.objects {
		return pack.MissingObject(b.Format().EmptyTree())
	}
	return nil
}
