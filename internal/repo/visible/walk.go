package visible

import (
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// headStart is how many commits a walk reads from its first start before it looks at the others. Most
// searches are about the recent history of the default branch.
const headStart = 512

// walk is a resumable search for the objects that are reachable from some starting objects. It goes
// only as far as requests have needed so far, and all requests for the same snapshot share it.
type walk struct {
	reached bitset
	// skip, unless it is nil, holds the objects that another walk has reached. This one skips its commits.
	skip bitset
	// starts never changes. All but the first are in order.
	starts []object.ID

	// lock guards the fields below. It is a semaphore so that a request can stop waiting for it.
	lock *semaphore.Weighted
	// started counts the starts that have been added, and commitsRead the commits whose parents have.
	started, commitsRead int
	// commits lists the reached commits. The changes of the first changesRead have been added.
	commits     []pack.Number
	changesRead int
	// trees are to be read with all that is in them. queuedTrees also has those that were.
	trees       []pack.Number
	queuedTrees pack.Numbers

	// historyDone says that no more commits or tags can be reached, and allDone that no more objects can.
	historyDone, allDone atomic.Bool
}

func newWalk(objects int, starts []object.ID, skip bitset) *walk {
	starts = slices.DeleteFunc(starts, func(id object.ID) bool { return id == object.None })
	slices.Sort(starts[min(1, len(starts)):])
	return &walk{reached: newBitset(objects), starts: slices.Compact(starts), skip: skip, lock: semaphore.NewWeighted(1)}
}

// startsAt reports whether an object is one of the starts, which needs no search.
func (w *walk) startsAt(id object.ID) bool {
	if len(w.starts) == 0 {
		return false
	}
	_, found := slices.BinarySearch(w.starts[1:], id)
	return found || w.starts[0] == id
}

// maxSize estimates the most bytes that the walk can grow to: two bits and a queue entry for each
// object, and its starts.
func (w *walk) maxSize() int64 {
	const overhead = 512
	const perWord = 2*8 + 64*4 // A word of each set, and their 64 queue entries.
	const perStart = 48
	return overhead + perWord*int64(len(w.reached)) + perStart*int64(len(w.starts))
}

func isHistory(t object.Type) bool { return t == object.Commit || t == object.Tag }

// mayReach reports, without waiting, whether the walk can still reach more objects of a type.
func (w *walk) mayReach(t object.Type) bool {
	if isHistory(t) {
		return !w.historyDone.Load()
	}
	return !w.allDone.Load()
}

// step does the next piece of work in a search for an object of the wanted type. It returns false if
// nothing is left to do. After an error, the walk is still valid and the step can be repeated.
//
// A search for a commit or tag reads no trees. A search for a tree or blob reads the files of the first
// commit, and then what each commit changed.
func (w *walk) step(ctx context.Context, objects *snapshot.Objects, wanted object.Type) (more bool, err error) {
	if err := ctx.Err(); err != nil || !w.mayReach(wanted) {
		return false, err
	}
	if err := w.lock.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer w.lock.Release(1)
	hasCommits := w.commitsRead < len(w.commits)
	switch {
	case !isHistory(wanted) && len(w.trees) > 0:
		return true, w.readTree(ctx, objects)
	case !isHistory(wanted) && w.changesRead < w.commitsRead:
		return true, w.readChanges(ctx, objects)
	case w.started < len(w.starts) && (!hasCommits || w.commitsRead >= headStart):
		return true, w.addStarts(ctx, objects)
	case hasCommits:
		return true, w.readCommit(ctx, objects)
	}
	w.historyDone.Store(true)
	w.allDone.Store(len(w.trees) == 0 && w.changesRead == len(w.commits))
	return false, nil
}

// addStarts adds the first start alone, and later ones many at a time. It ignores those that no pack holds.
func (w *walk) addStarts(ctx context.Context, objects *snapshot.Objects) error {
	batch := w.starts[w.started:min(w.started+pack.MaxPrefetch, len(w.starts))]
	if w.started == 0 {
		batch = batch[:1]
	}
	prefetch := func(ctx context.Context, ids []object.ID) {
		objects.PrefetchNumbers(ctx, ids)
		objects.Prefetch(ctx, ids) // A tag has to be read.
	}
	for _, id := range objects.EachWithPrefetch(ctx, batch, prefetch) {
		n, err := objects.Number(ctx, id)
		if err == nil && n != pack.NoNumber {
			err = w.addStart(ctx, objects, n)
		}
		if err != nil {
			return err
		}
		w.started++
	}
	return nil
}

func (w *walk) addStart(ctx context.Context, objects *snapshot.Objects, n pack.Number) error {
	n, t, err := objects.Peel(ctx, n, w.reached.add)
	switch {
	case err != nil:
		return err
	case t == object.Commit:
		w.addCommit(n)
	case t == object.Tree:
		w.addTree(n)
	default:
		w.reached.add(n)
	}
	return nil
}

func (w *walk) addCommit(n pack.Number) {
	if !w.reached.has(n) && (w.skip == nil || !w.skip.has(n)) {
		w.reached.add(n)
		w.commits = append(w.commits, n)
	}
}

func (w *walk) addTree(n pack.Number) {
	if w.queuedTrees.Add(n) {
		w.reached.add(n)
		w.trees = append(w.trees, n)
	}
}

func (w *walk) readCommit(ctx context.Context, objects *snapshot.Objects) error {
	commit, err := objects.Commit(ctx, w.commits[w.commitsRead])
	if err != nil {
		return err
	}
	if w.commitsRead == 0 {
		w.addTree(commit.Tree)
	}
	for _, parent := range commit.Parents {
		w.addCommit(parent)
	}
	w.commitsRead++
	return nil
}

func (w *walk) readChanges(ctx context.Context, objects *snapshot.Objects) error {
	n := w.commits[w.changesRead]
	changes, listed, err := objects.Changes(ctx, n)
	if err != nil {
		return err
	}
	for _, change := range changes {
		w.reached.add(change.Object)
	}
	if !listed {
		commit, err := objects.Commit(ctx, n)
		if err != nil {
			return err
		}
		w.addTree(commit.Tree)
	}
	w.changesRead++
	return nil
}

func (w *walk) readTree(ctx context.Context, objects *snapshot.Objects) error {
	data, err := objects.Content(ctx, w.trees[0], pack.NoLimit)
	if err != nil {
		return err
	}
	for link, err := range objects.Format().Links(object.Object{Type: object.Tree, Data: data}) {
		if err != nil {
			return err
		}
		n, err := objects.RequireNumber(ctx, link.ID)
		switch {
		case err != nil:
			return err
		case link.Type == object.Tree:
			w.addTree(n)
		default:
			w.reached.add(n)
		}
	}
	w.trees = w.trees[1:]
	return nil
}

// bitset is a set of numbers. It is safe for concurrent use.
type bitset []atomic.Uint64

func newBitset(size int) bitset { return make(bitset, (size+63)/64) }

func (b bitset) has(n pack.Number) bool { return b[n/64].Load()&(1<<(n%64)) != 0 }

func (b bitset) add(n pack.Number) { b[n/64].Or(1 << (n % 64)) }
