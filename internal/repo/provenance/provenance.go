// Package provenance finds what one user has brought to a branch. It goes by the log, since anyone can
// write any name into a commit.
//
// A commit belongs to the user whose push was the first to bring it to any ref. A commit that a
// rebase or a squash creates has the same owner as the commit that it was made from.
package provenance

import (
	"cmp"
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// Query asks for a user's changes to a branch.
type Query struct {
	Branch, User string
	// Since is when the changes reached the branch at the earliest. Zero means as far back as the log is retained.
	Since manifest.Time
}

// Change is the difference between the commits Before and After. Before is object.None for a first commit.
type Change struct {
	Before, After object.ID
	// Commits are those that make up the change, newest first. That is only After, unless the change has a merge.
	Commits []object.ID
	// Subject is that of After.
	Subject string
}

// Found is the answer to a Query.
type Found struct {
	// Changes are newest first.
	Changes []Change
	// Dropped are the objects that the changes reach, and that a full repack has dropped from the repository.
	Dropped []object.Object
}

// search is one call of Find.
type search struct {
	Query
	*objects
	annotations annotation.Reader

	// ownerOf has the owner of each commit that the log has brought so far.
	ownerOf map[object.ID]string
	// reverts has, for each revert that the server made and for its copies, the commits that it undoes.
	reverts map[object.ID][]object.ID
	// onBranch has the commits that the branch has gained in the queried time, and still has.
	onBranch map[object.ID]bool
	// undone has those of them that need no revert.
	undone map[object.ID]bool
}

// Find returns a user's changes that are still on a branch, and that the server has not reverted yet.
func Find(ctx context.Context, latest *snapshot.Snapshot, q Query) (found Found, err error) {
	read, err := readLog(ctx, latest, q.Since)
	if err != nil {
		return found, err
	}
	s := &search{
		Query: q, objects: openObjects(latest, read), ownerOf: map[object.ID]string{}, reverts: map[object.ID][]object.ID{},
		onBranch: map[object.ID]bool{}, undone: map[object.ID]bool{},
	}
	defer s.close()
	s.annotations, err = latest.Annotations(ctx)
	if err != nil {
		return found, err
	}
	arrivals, err := s.replay(ctx, read.updates)
	if err != nil || len(arrivals) == 0 {
		return found, err
	}
	if err := s.surveyBranch(ctx, latest, arrivals[0].before); err != nil {
		return found, err
	}
	for _, arrived := range slices.Backward(arrivals) {
		found.Changes = append(found.Changes, s.changesIn(arrived)...)
	}
	for i, change := range found.Changes {
		description, err := s.describe(ctx, change.After)
		if err != nil {
			return found, err
		}
		found.Changes[i].Subject = description.Subject()
	}
	found.Dropped, err = s.dropped(ctx, found.Changes)
	return found, err
}

// replay finds the owners of all commits in a log, and returns what reached the branch in the queried time.
func (s *search) replay(ctx context.Context, updates []loggedUpdate) (arrivals []arrival, _ error) {
	for _, update := range updates {
		if err := s.assign(ctx, update); err != nil {
			return nil, err
		}
		if update.Ref != s.Branch || update.time < s.Since {
			continue
		}
		arrived, err := s.arrivalOf(ctx, update)
		if err != nil {
			return nil, err
		}
		if len(arrived.commits) > 0 {
			arrivals = append(arrivals, arrived)
		}
	}
	return arrivals, nil
}

// surveyBranch fills in onBranch and undone, from the commits that the branch has and before does not reach.
func (s *search) surveyBranch(ctx context.Context, latest *snapshot.Snapshot, before object.ID) error {
	refs, err := latest.Refs(ctx)
	if err != nil {
		return err
	}
	gained, err := ancestry.Compare(s.format, s.commitReader(ctx), before, refs.Get(s.Branch).ID)
	if err != nil {
		return err
	}
	for _, commit := range slices.Backward(gained.Theirs) {
		s.onBranch[commit.ID] = true
		reverted := s.reverts[commit.ID]
		if s.undone[commit.ID] || len(reverted) == 0 {
			continue
		}
		isOthers := func(id object.ID) bool { return s.ownerOf[id] != s.User }
		if !isOthers(commit.ID) && slices.ContainsFunc(reverted, isOthers) {
			continue // The user has reverted someone else's work. That is a change like any other.
		}
		s.undone[commit.ID] = true
		for _, id := range reverted {
			s.undone[id] = true
		}
	}
	return nil
}

// changesIn returns the user's changes in what one update brought, newest first.
func (s *search) changesIn(arrived arrival) (changes []Change) {
	var own []object.ID
	hasOwnMerge := false
	for _, commit := range slices.Backward(arrived.commits) {
		if !s.onBranch[commit.ID] || s.undone[commit.ID] {
			continue
		}
		delete(s.onBranch, commit.ID) // A commit can arrive twice, after a forced push.
		if s.ownerOf[commit.ID] == s.User {
			own = append(own, commit.ID)
			hasOwnMerge = hasOwnMerge || len(commit.Parents) > 1 && !arrived.isMergedByServer(commit.ID)
		}
		for _, part := range slices.Backward(arrived.partsOf(commit)) {
			if s.ownerOf[part.ID] == s.User && len(part.Parents) <= 1 && !s.undone[part.ID] {
				changes = append(changes, Change{Before: cmp.Or(part.Parents...), After: part.ID, Commits: []object.ID{part.ID}})
			}
		}
	}
	// A merge can change files by hand. If nobody else had a part in the update, undoing all of it undoes that too.
	if hasOwnMerge && arrived.isFastForward && len(own) == len(arrived.commits) {
		return []Change{{Before: arrived.before, After: arrived.New, Commits: own}}
	}
	return changes
}
