package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/merge"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/treesize"
)

// MaxPicks is the most commits that one landing may rebase, revert or cherry-pick.
const MaxPicks = 1000

var (
	// ErrTooManyPicks means that a request has more than MaxPicks commits.
	ErrTooManyPicks = fault.New(fault.TooLarge, fmt.Sprintf(
		"too large: one request may rebase, revert or cherry-pick at most %d commits: merge or squash them, or take fewer at a time", MaxPicks))
	errNotFastForward = fault.New(fault.Conflict, "refused: not a fast-forward: the branch has commits that the source lacks")
)

// builder makes the commits of a landing, for one tip of its branch.
type builder struct {
	*Landing
	*objects
	mayRunGit bool
	committer object.Person
}

func (l *Landing) newBuilder(stored treesize.Stored, limit budget) *builder {
	b := &builder{Landing: l, committer: l.Committer}
	b.objects = &objects{
		Stored: stored, pushed: l.input.Objects.Packs, format: l.input.Base.Format,
		recent: l.service.recent, madeByGit: &l.byGit, budget: limit, made: map[object.ID]object.Object{},
	}
	if b.committer.Time.IsZero() {
		b.committer.Time = time.Now().UTC()
	}
	return b
}

func (b *builder) build(ctx context.Context, tip object.ID) (result *Result, err error) {
	result = &Result{Old: b.plan.repeatOf.Old, New: b.plan.repeatOf.New, Repeated: true}
	if !b.plan.isRepeat() {
		result = &Result{Old: tip}
		result.New, err = b.newTip(ctx, tip)
	}
	if err != nil {
		return nil, err
	}
	if result.New == object.None {
		return nil, fault.New(fault.NoChange, "nothing to commit: no file would change")
	}
	result.Objects, err = b.collect(result.New)
	if err != nil {
		return nil, err
	}
	result.Commit, err = b.get(ctx, result.New)
	return result, err
}

func (b *builder) newTip(ctx context.Context, tip object.ID) (object.ID, error) {
	canFastForward := slices.Contains(b.plan.bases, tip)
	switch {
	case b.Source == object.None:
		return b.apply(ctx, cmp.Or(tip, b.Start), b.Picks)
	case tip == object.None:
		return b.Source, nil
	case slices.Contains(b.plan.bases, b.Source):
		return tip, nil // The branch has the source already.
	case b.Strategy == Merge:
		return b.merge(ctx, tip)
	case b.Strategy == Squash:
		return b.squash(ctx, tip)
	case canFastForward:
		return b.Source, nil
	case b.Strategy == FastForward:
		return object.None, errNotFastForward
	case slices.ContainsFunc(b.plan.incoming, isMerge):
		return b.rebaseOrMerge(ctx, tip)
	}
	return b.rebase(ctx, tip)
}

func (b *builder) merge(ctx context.Context, tip object.ID) (object.ID, error) {
	tree, err := b.mergeSource(ctx, tip)
	if err != nil {
		return object.None, err
	}
	return b.commit(ctx, tree, b.describeMerge(), tip, b.Source)
}

func (b *builder) squash(ctx context.Context, tip object.ID) (object.ID, error) {
	tree, err := b.mergeSource(ctx, tip)
	if err != nil {
		return object.None, err
	}
	if before, err := b.treeOf(ctx, tip); err != nil || tree == before {
		return tip, err
	}
	description, err := b.describeSquash(ctx)
	if err != nil {
		return object.None, err
	}
	return b.commit(ctx, tree, description, tip)
}

// rebase copies the incoming commits onto tip. Like git, it leaves out merges.
func (b *builder) rebase(ctx context.Context, tip object.ID) (object.ID, error) {
	if len(b.plan.incoming) > MaxPicks {
		return object.None, ErrTooManyPicks
	}
	var picks []Pick
	for _, commit := range b.plan.incoming {
		if isMerge(commit) {
			continue
		}
		original, err := b.get(ctx, commit.ID)
		if err != nil {
			return object.None, err
		}
		picks = append(picks, Pick{From: cmp.Or(commit.Parents...), To: commit.ID, Description: object.Describe(original.Data)})
	}
	return b.apply(ctx, tip, picks)
}

// rebaseOrMerge rebases a source that has merges of its own. A rebase would lose whatever those changed by hand, such
// as the resolution of a conflict. So unless it gives the same files as a merge, the source is merged instead.
func (b *builder) rebaseOrMerge(ctx context.Context, tip object.ID) (object.ID, error) {
	merged, err := b.mergeSource(ctx, tip)
	if err != nil {
		return object.None, err
	}
	rebased, err := b.rebase(ctx, tip)
	if errors.As(err, new(*merge.Conflict)) || errors.Is(err, ErrTooManyPicks) {
		return b.merge(ctx, tip)
	}
	if err != nil {
		return object.None, err
	}
	if tree, err := b.treeOf(ctx, rebased); err != nil || tree == merged {
		return rebased, err
	}
	return b.merge(ctx, tip)
}

// apply makes a commit for each pick, and returns the last. Like git's rebase, it drops a pick whose change
// is there already, and keeps one that never had a change.
func (b *builder) apply(ctx context.Context, tip object.ID, picks []Pick) (object.ID, error) {
	for _, pick := range picks {
		trees, err := b.treesOf(ctx, merge.Versions{Base: pick.From, Ours: tip, Theirs: pick.To})
		if err != nil {
			return object.None, err
		}
		tree, err := b.mergeTrees(ctx, trees)
		if err != nil {
			return object.None, b.namePick(err, pick, len(picks))
		}
		if tree == trees.Ours && trees.Base != trees.Theirs {
			continue
		}
		tip, err = b.commit(ctx, tree, pick.Description, tip)
		if err != nil {
			return object.None, err
		}
	}
	return tip, nil
}

// namePick adds to a conflict which of several picks it is about.
func (b *builder) namePick(err error, pick Pick, picks int) error {
	switch {
	case picks == 1 || !errors.As(err, new(*merge.Conflict)):
		return err
	case b.Strategy == Revert:
		return fmt.Errorf("%w, while undoing %s", err, pick.From)
	}
	return fmt.Errorf("%w, while applying %s", err, pick.To)
}

// commit makes a commit, if clients can check its tree out. A parent that is object.None is left out.
func (b *builder) commit(ctx context.Context, tree object.ID, description object.Description, parents ...object.ID) (object.ID, error) {
	if tree == b.format.EmptyTree() {
		b.add(object.Object{ID: tree, Type: object.Tree}) // No pack need have it yet.
	}
	if err := b.service.quarantine.CheckMergedTree(ctx, b.format, tree, b.objects); err != nil {
		return object.None, err
	}
	parents = slices.DeleteFunc(parents, func(id object.ID) bool { return id == object.None })
	made, err := b.format.NewCommit(tree, parents, b.committer, description)
	if err != nil {
		return object.None, err
	}
	b.add(made)
	return made.ID, b.checkMadeSize()
}
