package plan

import (
	"context"
	"math"

	"github.com/refkeeper/refkeeper/internal/git/graph"
	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// extraSteps is how many excluded commits a dateWalk reads after it seems to be finished, in case a few
// dates are wrong. It is git's number.
const extraSteps = 5

const tiedSteps = 64

// dateWalk finds the commits that some tips reach and others do not, by following both newest first.
//
// Wrong dates can make it miss that a commit is excluded, but never exclude one wrongly. It takes its steps
// in the same order as git rev-list, so that it makes the same mistakes, and shallow boundaries are git's.
type dateWalk struct {
	*Planner
	// stopAt has the commits whose parents are not followed.
	stopAt *pack.Numbers
	// since excludes the commits that are older, and all that they reach.
	since int64
	// limitsExtraSteps ends the walk once it has read, after the last included commit, tiedSteps excluded ones
	// and two more for each included one. Git goes on for as long as the dates are equal.
	limitsExtraSteps bool

	// included and excludedInOrder list the commits that were taken from the queue. A commit in included
	// may be excluded later.
	included, excludedInOrder []pack.Number
	excluded                  pack.Numbers

	queue        graph.Queue
	seen, queued pack.Numbers
	// includedInQueue counts the queued commits that are not excluded.
	includedInQueue int
}

func (w *dateWalk) run(ctx context.Context, include, exclude []pack.Number) error {
	for _, n := range exclude {
		w.excluded.Add(n)
	}
	for _, tips := range [][]pack.Number{exclude, include} {
		if err := w.enqueue(ctx, tips); err != nil {
			return err
		}
	}
	for start := range w.queue.All() {
		if w.excluded.Has(start.Number) {
			if err := w.exclude(ctx, start.Parents); err != nil {
				return err
			}
		}
	}
	return w.drain(ctx)
}

func (w *dateWalk) drain(ctx context.Context) error {
	lastIncluded := int64(math.MaxInt64) // The date of the last commit that was included.
	stepsLeft := extraSteps
	stepsAfterLast := 0
	for w.queue.Len() > 0 && stepsLeft > 0 {
		next, err := w.takeNewest(ctx)
		if err != nil {
			return err
		}
		if !w.excluded.Has(next.Number) {
			w.included = append(w.included, next.Number)
			lastIncluded = next.Date
			stepsAfterLast = 0
			continue
		}
		w.excludedInOrder = append(w.excludedInOrder, next.Number)
		stepsAfterLast++
		mayExcludeMore := w.queue.Len() > 0 && w.queue.Next().Date >= lastIncluded
		if w.limitsExtraSteps && stepsAfterLast > tiedSteps+2*len(w.included) {
			mayExcludeMore = false
		}
		if w.includedInQueue > 0 || mayExcludeMore {
			stepsLeft = extraSteps
		} else {
			stepsLeft--
		}
	}
	return nil
}

// takeNewest takes a commit from the queue, and queues its parents.
func (w *dateWalk) takeNewest(ctx context.Context) (graph.Numbered, error) {
	next := w.queue.Take()
	w.queued.Remove(next.Number)
	if !w.excluded.Has(next.Number) {
		w.includedInQueue--
	}
	if next.Date < w.since {
		w.excluded.Add(next.Number)
	}
	if err := w.enqueue(ctx, next.Parents); err != nil || !w.excluded.Has(next.Number) {
		return next, err
	}
	for _, parent := range next.Parents {
		grandparents, _, err := w.parentsOf(ctx, parent)
		if err != nil {
			return next, err
		}
		w.markExcluded(parent)
		if err := w.exclude(ctx, grandparents); err != nil {
			return next, err
		}
	}
	return next, nil
}

func (w *dateWalk) parentsOf(ctx context.Context, n pack.Number) (parents []pack.Number, date int64, _ error) {
	const parentsPerStep = 16 // A commit may have any number of parents.
	commit, err := w.history.Commit(ctx, n)
	if err == nil {
		err = w.addSteps(ctx, len(commit.Parents)/parentsPerStep)
	}
	if w.stopAt.Has(n) {
		return nil, commit.Date, err
	}
	return commit.Parents, commit.Date, err
}

func (w *dateWalk) enqueue(ctx context.Context, commits []pack.Number) error {
	for _, n := range commits {
		if !w.seen.Add(n) {
			continue
		}
		parents, date, err := w.parentsOf(ctx, n)
		if err == nil {
			err = w.step(ctx)
		}
		if err != nil {
			return err
		}
		w.queue.Add(graph.Numbered{Commit: graph.Commit{Parents: parents, Date: date}, Number: n})
		w.queued.Add(n)
		if !w.excluded.Has(n) {
			w.includedInQueue++
		}
	}
	return nil
}

// markExcluded reports whether the commit was not excluded before.
func (w *dateWalk) markExcluded(n pack.Number) bool {
	isNew := w.excluded.Add(n)
	if isNew && w.queued.Has(n) {
		w.includedInQueue--
	}
	return isNew
}

// exclude excludes some commits, and their ancestors as far as the walk has seen them.
func (w *dateWalk) exclude(ctx context.Context, commits []pack.Number) error {
	for pending := commits[:len(commits):len(commits)]; len(pending) > 0; pending = pending[1:] {
		if !w.markExcluded(pending[0]) || !w.seen.Has(pending[0]) {
			continue
		}
		parents, _, err := w.parentsOf(ctx, pending[0])
		if err != nil {
			return err
		}
		pending = append(pending, parents...)
	}
	return nil
}
