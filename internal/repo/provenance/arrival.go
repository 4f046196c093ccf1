package provenance

import (
	"cmp"
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
)

// arrival is what one update brought to the queried branch.
type arrival struct {
	loggedUpdate
	// before is the commit from which the arrival is counted. commits are those that it does not reach, each after its parents.
	before        object.ID
	commits       []ancestry.Commit
	isFastForward bool
	// squashed has the commits that the update squashed into one, if they belong to several users.
	squashed []ancestry.Commit
}

// partsOf returns the commits whose changes one of the arrived commits has.
func (a arrival) partsOf(commit ancestry.Commit) []ancestry.Commit {
	if len(a.squashed) > 0 {
		return a.squashed
	}
	return []ancestry.Commit{commit}
}

func (a arrival) isMergedByServer(id object.ID) bool {
	return id == a.New && a.Landing.Source != object.None && id != a.Landing.Source
}

// arrivalOf lists what an update brought.
func (s *search) arrivalOf(ctx context.Context, update loggedUpdate) (a arrival, err error) {
	a.loggedUpdate = update
	a.before, err = s.startOf(ctx, update)
	if err != nil {
		return a, err
	}
	compared, err := ancestry.Compare(s.format, s.commitReader(ctx), a.before, update.New)
	if err != nil {
		return a, err
	}
	a.commits = compared.Theirs
	a.isFastForward = slices.Contains(compared.Bases, a.before)
	for _, commit := range a.commits {
		s.ownerOf[commit.ID] = cmp.Or(s.ownerOf[commit.ID], update.User) // It was first pushed before the log begins.
	}
	return a, s.traceCopies(ctx, &a)
}

// startOf returns the ref's old commit. For a new ref, it follows first parents to a commit that the update's user does not
// own, or to the root.
func (s *search) startOf(ctx context.Context, update loggedUpdate) (object.ID, error) {
	if update.Old != object.None {
		return update.Old, nil
	}
	start := update.New
	for s.ownerOf[start] == update.User {
		parents, err := s.parentsOf(ctx, start)
		if err != nil || len(parents) == 0 {
			return start, err
		}
		start = parents[0]
	}
	return start, nil
}

// traceCopies attributes each commit that a rebase or a squash made to the owner of its original, who need not
// be the owner of the source. A copy of nothing but reverts also undoes what they do.
func (s *search) traceCopies(ctx context.Context, a *arrival) error {
	source := a.Landing.Source
	strategy := landing.Strategy(a.Landing.Strategy)
	if source == a.New || source == object.None || strategy != landing.Rebase && strategy != landing.Squash {
		return nil
	}
	compared, err := ancestry.Compare(s.format, s.commitReader(ctx), a.before, source)
	if err != nil {
		return err
	}
	originals := slices.DeleteFunc(compared.Theirs, func(commit ancestry.Commit) bool { return !s.wasCopied(commit.ID, a) })
	for _, original := range originals {
		s.ownerOf[original.ID] = cmp.Or(s.ownerOf[original.ID], a.User)
	}
	if strategy == landing.Rebase {
		return s.matchByDescription(ctx, originals, a.commits)
	}
	if slices.ContainsFunc(originals, func(commit ancestry.Commit) bool { return s.ownerOf[commit.ID] != s.ownerOf[source] }) {
		a.squashed = originals
	}
	if !slices.ContainsFunc(originals, func(commit ancestry.Commit) bool { return len(s.reverts[commit.ID]) == 0 }) {
		for _, original := range originals {
			s.reverts[a.New] = append(s.reverts[a.New], s.reverts[original.ID]...)
		}
	}
	return nil
}

// wasCopied reports whether a landing copied a commit of its source, and did not skip it as one that had landed before.
func (s *search) wasCopied(commit object.ID, a *arrival) bool {
	hasRecord := false
	for recorded := range annotation.Landings(s.annotations, a.Ref, string(commit)) {
		if recorded.New == a.New {
			return true
		}
		hasRecord = true
	}
	return !hasRecord
}

// matchByDescription pairs the copies with the originals that have the same author and message, in order. If the
// rebase has dropped one of several that are alike, it cannot tell which, and leaves those to the owner of the source.
func (s *search) matchByDescription(ctx context.Context, originals, copies []ancestry.Commit) error {
	originalsOf, err := s.byDescription(ctx, originals)
	if err != nil {
		return err
	}
	copiesOf, err := s.byDescription(ctx, copies)
	for description, alike := range copiesOf {
		if len(alike) != len(originalsOf[description]) {
			continue
		}
		for i, original := range originalsOf[description] {
			s.ownerOf[alike[i]] = s.ownerOf[original]
			s.reverts[alike[i]] = s.reverts[original]
		}
	}
	return err
}

func (s *search) byDescription(ctx context.Context, commits []ancestry.Commit) (map[object.Description][]object.ID, error) {
	grouped := map[object.Description][]object.ID{}
	for _, commit := range commits {
		description, err := s.describe(ctx, commit.ID)
		if err != nil {
			return nil, err
		}
		grouped[description] = append(grouped[description], commit.ID)
	}
	return grouped, nil
}
