package review

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

// These bound one search of a log.
const (
	maxChanges = 10_000
	maxUpdates = 50_000
	// maxWalkPerUpdate is how many commits are read at first for one update, and maxWalk how many in all.
	maxWalkPerUpdate = 1000
	maxWalk          = 50_000
	// probeInterval is the number of changes between two tests of whether the search has gone back far enough.
	probeInterval = 32
)

// commitSet maps commits to their parents.
type commitSet map[object.ID][]object.ID

// roots returns the commits that have no parent in the set. Each of the others descends from one of them.
func (set commitSet) roots() (roots []object.ID) {
	for id, parents := range set {
		if !slices.ContainsFunc(parents, set.has) {
			roots = append(roots, id)
		}
	}
	return roots
}

func (set commitSet) has(id object.ID) bool {
	_, found := set[id]
	return found
}

// searchLog finds out where some commits came from. As with the recorded pushers, a user pushed a commit if
// their update was the first to reach it, or pointed a ref at it. It returns the originals of those commits
// that a landing created.
func (s *pusherSearch) searchLog(ctx context.Context, sought commitSet) (originals []gate.Originals, _ error) {
	updates, err := readUpdates(ctx, s.reader.Snapshot, sought.roots())
	if err != nil {
		return nil, err
	}
	for _, update := range updates {
		if update.Landing.Source == object.None {
			s.add(sought, []object.ID{update.New}, update.User)
		}
	}
	walk := arrivalWalk{reader: s.reader}
	walk.seen, err = inheritedCommits(ctx, s.reader.Snapshot, sought)
	if err != nil {
		return nil, err
	}
	// unfinished is where the walks of the reviewer's large updates stopped.
	var unfinished []object.ID
	for _, update := range slices.Backward(updates) {
		if walk.hasSeenAll(sought) {
			break
		}
		walk.seen[update.Old] = true
		arrived, rest, err := walk.follow(ctx, cmp.Or(update.Landing.Source, update.New))
		if err != nil {
			return nil, err
		}
		s.add(sought, arrived, update.User)
		if update.User == s.reviewer {
			unfinished = append(unfinished, rest...)
		}
		if update.Landing.Source == object.None {
			continue
		}
		created, _, err := walk.follow(ctx, update.New)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(created, sought.has) {
			s.add(sought, created)
			originals = append(originals, gate.Originals{Base: update.Old, Tip: update.Landing.Source})
		}
	}
	if walk.hasSeenAll(sought) {
		return originals, nil
	}
	arrived, _, err := walk.descend(ctx, unfinished, maxWalk)
	s.add(sought, arrived, s.reviewer)
	return originals, err
}

// add notes that the log explains some commits, and who pushed them. It ignores those that are not sought.
func (s *pusherSearch) add(sought commitSet, commits []object.ID, users ...string) {
	for _, id := range commits {
		if sought.has(id) {
			s.pushers.add(id, users...)
		}
	}
}

// inheritedCommits returns those of the commits that a fork has had from its start. No push to the fork brought them.
func inheritedCommits(ctx context.Context, newest *snapshot.Snapshot, commits commitSet) (map[object.ID]bool, error) {
	if newest.Origin == (manifest.Origin{}) || newest.Horizon > 1 {
		return map[object.ID]bool{}, nil
	}
	return heldAt(ctx, newest, 1, slices.Collect(maps.Keys(commits)))
}

// readUpdates returns the updates that pushes made, newest first. It stops at a state that had none of the
// roots yet, so its cost follows the age of the commits and not the length of the log.
func readUpdates(ctx context.Context, newest *snapshot.Snapshot, roots []object.ID) (updates []manifest.PushedUpdate, _ error) {
	for change, err := range newest.History(ctx, newest.Horizon) {
		if err != nil {
			return nil, err
		}
		age := newest.Seq - change.Seq
		if age >= maxChanges || len(updates) >= maxUpdates {
			break
		}
		if age%probeInterval == probeInterval-1 {
			if found, err := holdsAny(ctx, change, roots); err != nil || !found {
				return updates, err
			}
		}
		transactions, err := change.Log(ctx)
		if err != nil {
			return nil, err
		}
		for _, transaction := range slices.Backward(transactions) {
			updates = append(updates, transaction.PushedUpdates()...)
		}
	}
	return updates, nil
}

func holdsAny(ctx context.Context, s *snapshot.Snapshot, ids []object.ID) (bool, error) {
	objects := s.Objects()
	defer objects.Close()
	for _, id := range ids {
		if _, found, err := objects.Type(ctx, id); err != nil || found {
			return found, err
		}
	}
	return false, nil
}

// arrivalWalk follows updates from the oldest on, and finds the commits that each was the first to reach.
type arrivalWalk struct {
	reader *contents.Reader
	seen   map[object.ID]bool
	walked int
}

func (w *arrivalWalk) hasSeenAll(commits commitSet) bool {
	for id := range commits {
		if !w.seen[id] {
			return false
		}
	}
	return true
}

// follow is descend for an object that an update names, which may be a tag.
func (w *arrivalWalk) follow(ctx context.Context, id object.ID) (arrived, rest []object.ID, _ error) {
	if w.seen[id] || w.walked >= maxWalk {
		return nil, nil, nil
	}
	tip, err := w.reader.ResolveCommit(ctx, id.String())
	if isNoCommit(err) {
		return nil, nil, nil // The object has been dropped since, or is a tree or a blob.
	}
	if err != nil {
		return nil, nil, err
	}
	return w.descend(ctx, []object.ID{tip}, maxWalkPerUpdate)
}

// descend returns up to limit of the unseen commits that a queue reaches, and what is then left of the queue.
func (w *arrivalWalk) descend(ctx context.Context, queue []object.ID, limit int) (arrived, rest []object.ID, _ error) {
	for ; len(queue) > 0 && len(arrived) < limit && w.walked < maxWalk; queue = queue[1:] {
		id := queue[0]
		if w.seen[id] {
			continue
		}
		w.seen[id] = true
		w.walked++
		commit, err := w.reader.Commit(ctx, id)
		if err != nil {
			return nil, nil, err
		}
		arrived = append(arrived, id)
		queue = append(queue, commit.Parents...)
	}
	return arrived, queue, nil
}
