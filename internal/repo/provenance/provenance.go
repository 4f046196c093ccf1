// Package provenance finds what one user has brought to a branch. It goes by the log, since anyone can
// write any name into a commit.
//
// A commit belongs to the user whose push was the first to bring it to any ref. What the server makes of
// commits by landing them belongs to whoever those belong to.
package provenance

import (
	"context"
	"regexp"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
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
}

// revertedCommit finds the line by which git, and the server, name the commit that a revert undoes.
var revertedCommit = regexp.MustCompile(`(?m)^This reverts commit ([0-9a-f]{40,64})`)

// search is one call of Changes.
type search struct {
	Query
	*owners
	// onBranch has the commits that the branch has gained in the queried time, and still has.
	onBranch map[object.ID]bool
	// undone has the commits that someone else has reverted.
	undone map[object.ID]bool
}

// Changes returns a user's changes that are still on a branch and that nobody else has reverted, newest first.
func Changes(ctx context.Context, s *snapshot.Snapshot, q Query) (changes []Change, err error) {
	log, err := readLog(ctx, s, q.Since)
	if err != nil {
		return nil, err
	}
	found := &search{Query: q, owners: newOwners(s, log.start), onBranch: map[object.ID]bool{}, undone: map[object.ID]bool{}}
	defer found.close()
	var arrivals []arrival
	for _, update := range log.updates {
		if err := found.assign(ctx, update); err != nil {
			return nil, err
		}
		if update.Ref != q.Branch || update.time < q.Since {
			continue
		}
		arrived, err := found.arrivalOf(ctx, update)
		if err != nil {
			return nil, err
		}
		if len(arrived.commits) > 0 {
			arrivals = append(arrivals, arrived)
		}
	}
	if len(arrivals) == 0 {
		return nil, nil
	}
	if err := found.surveyBranch(ctx, s, arrivals[0].before); err != nil {
		return nil, err
	}
	for _, arrived := range slices.Backward(arrivals) {
		changes = append(changes, found.changesIn(arrived)...)
	}
	return changes, nil
}

// surveyBranch fills in onBranch and undone, from the commits that the branch has and before does not reach.
func (s *search) surveyBranch(ctx context.Context, latest *snapshot.Snapshot, before object.ID) error {
	refs, err := latest.Refs(ctx)
	if err != nil {
		return err
	}
	gained, err := ancestry.Compare(s.format, s.reader(ctx), before, refs.Get(s.Branch).ID)
	if err != nil {
		return err
	}
	for _, commit := range slices.Backward(gained.Theirs) {
		s.onBranch[commit.ID] = true
		if s.undone[commit.ID] || s.of[commit.ID] == s.User {
			continue // The user's own messages prove nothing.
		}
		description, err := s.describe(ctx, commit.ID)
		if err != nil {
			return err
		}
		for _, match := range revertedCommit.FindAllStringSubmatch(description.Message, -1) {
			if id, err := s.format.ParseID(match[1]); err == nil {
				s.undone[id] = true
			}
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
		if s.of[commit.ID] == s.User {
			own = append(own, commit.ID)
			hasOwnMerge = hasOwnMerge || len(commit.Parents) > 1 && !arrived.isMergedByServer(commit.ID)
		}
		for _, part := range slices.Backward(arrived.partsOf(commit)) {
			if s.of[part.ID] == s.User && len(part.Parents) <= 1 && !s.undone[part.ID] {
				changes = append(changes, Change{Before: firstParent(part), After: part.ID, Commits: []object.ID{part.ID}})
			}
		}
	}
	// A merge can change files by hand. If nobody else had a part in the update, undoing all of it undoes that too.
	if hasOwnMerge && arrived.isFastForward && len(own) == len(arrived.commits) {
		return []Change{{Before: arrived.before, After: arrived.New, Commits: own}}
	}
	return changes
}

func firstParent(commit ancestry.Commit) object.ID {
	if len(commit.Parents) == 0 {
		return object.None
	}
	return commit.Parents[0]
}
