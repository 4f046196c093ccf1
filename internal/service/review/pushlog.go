package review

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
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

// loggedUpdate is an update in a push.
type loggedUpdate struct {
	manifest.Update
	user string
	// source is the commit that the server landed by this update, or object.None.
	source object.ID
}

// isBy reports whether the update brought a user's work. What the server makes of a commit by landing it is the
// work of those who pushed that commit, if they are recorded, and otherwise of the user who landed it.
func (u loggedUpdate) isBy(user string, records annotation.Reader) bool {
	if u.source != object.None && gate.HasPusher(records, u.source) {
		return gate.Pushed(records, u.source, user)
	}
	return u.user == user
}

// pushedCommits is what a log shows of some commits.
type pushedCommits struct {
	// byReviewer is one that the reviewer pushed, or object.None.
	byReviewer object.ID
	byAnyone   map[object.ID]bool
}

// searchLog finds out who pushed some commits. As with the recorded pushers, a user pushed a commit if
// their update was the first to reach it, or pointed a ref at it.
func searchLog(ctx context.Context, r *contents.Reader, sought commitSet, reviewer string) (pushedCommits, error) {
	result := pushedCommits{byAnyone: map[object.ID]bool{}}
	if len(sought) == 0 {
		return result, nil
	}
	records, err := r.Annotations(ctx)
	if err != nil {
		return result, err
	}
	updates, err := readUpdates(ctx, r.Snapshot, sought.roots())
	if err != nil {
		return result, err
	}
	for _, update := range updates {
		if update.isBy(reviewer, records) && sought.has(update.New) {
			result.byReviewer = update.New
			return result, nil
		}
	}
	walk := arrivalWalk{reader: r, seen: map[object.ID]bool{}}
	// unfinished is where the walks of the reviewer's large updates stopped.
	var unfinished []object.ID
	for _, update := range slices.Backward(updates) {
		arrived, rest, err := walk.follow(ctx, update.Update)
		if err != nil {
			return result, err
		}
		result.add(sought, append(arrived, update.New), update.isBy(reviewer, records))
		if result.byReviewer != object.None || len(result.byAnyone) == len(sought) {
			return result, nil
		}
		if update.isBy(reviewer, records) {
			unfinished = append(unfinished, rest...)
		}
	}
	arrived, _, err := walk.descend(ctx, unfinished, maxWalk)
	result.add(sought, arrived, true)
	return result, err
}

// add notes the sought commits among those that one user pushed.
func (p *pushedCommits) add(sought commitSet, pushed []object.ID, isReviewer bool) {
	for _, id := range pushed {
		if !sought.has(id) {
			continue
		}
		p.byAnyone[id] = true
		if isReviewer {
			p.byReviewer = id
		}
	}
}

// readUpdates returns the updates that pushes made, newest first. It stops at a state that had none of the
// roots yet, so its cost follows the age of the commits and not the length of the log.
func readUpdates(ctx context.Context, newest *snapshot.Snapshot, roots []object.ID) (updates []loggedUpdate, _ error) {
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
			updates = appendUpdates(updates, transaction)
		}
	}
	return updates, nil
}

// appendUpdates appends the updates by which a push created or moved refs.
func appendUpdates(updates []loggedUpdate, transaction manifest.Transaction) []loggedUpdate {
	for _, update := range transaction.Updates {
		if transaction.Action != manifest.Push || update.New == object.None {
			continue
		}
		logged := loggedUpdate{Update: update, user: transaction.Actor.User}
		if update.Ref == transaction.Landing.Ref {
			logged.source = transaction.Landing.Source
		}
		updates = append(updates, logged)
	}
	return updates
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

// follow is descend for the commit that an update points its ref at.
func (w *arrivalWalk) follow(ctx context.Context, update manifest.Update) (arrived, rest []object.ID, _ error) {
	w.seen[update.Old] = true
	if w.seen[update.New] || w.walked >= maxWalk {
		return nil, nil, nil
	}
	tip, err := w.reader.ResolveCommit(ctx, update.New.String())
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
