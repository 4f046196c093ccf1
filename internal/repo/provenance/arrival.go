package provenance

import (
	"cmp"
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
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
	return id == a.New && a.landing.Source != object.None && id != a.landing.Source
}

// arrivalOf lists what an update brought. It has no commits if a repack has dropped them, since the branch then lacks them.
func (o *owners) arrivalOf(ctx context.Context, update loggedUpdate) (a arrival, err error) {
	a.loggedUpdate = update
	if kept, err := isCommitIn(ctx, o.objects, update.New); err != nil || !kept {
		return a, err
	}
	a.before, err = o.startOf(ctx, update)
	if err != nil {
		return a, err
	}
	compared, err := ancestry.Compare(o.format, o.reader(ctx), a.before, update.New)
	if err != nil {
		return a, err
	}
	a.commits = compared.Theirs
	a.isFastForward = slices.Contains(compared.Bases, a.before)
	for _, commit := range a.commits {
		o.of[commit.ID] = cmp.Or(o.of[commit.ID], update.user) // It was first pushed before the log begins.
	}
	return a, o.traceCopies(ctx, &a)
}

// startOf returns the ref's old commit. If there is none, it returns the newest that another push brought or, failing
// that, the first commit of the history.
func (o *owners) startOf(ctx context.Context, update loggedUpdate) (object.ID, error) {
	if kept, err := isCommitIn(ctx, o.objects, update.Old); err != nil || kept {
		return update.Old, err
	}
	start := update.New
	for o.of[start] == update.user {
		parents, err := o.parentsIfKept(ctx, start)
		if err != nil || len(parents) == 0 {
			return start, err
		}
		start = parents[0]
	}
	return start, nil
}

// traceCopies gives the commits that a rebase or a squash made to the owners of the originals, which need not
// all be the owner of the source.
func (o *owners) traceCopies(ctx context.Context, a *arrival) error {
	source := a.landing.Source
	strategy := landing.Strategy(a.landing.Strategy)
	if source == a.New || strategy != landing.Rebase && strategy != landing.Squash {
		return nil
	}
	if kept, err := isCommitIn(ctx, o.objects, source); err != nil || !kept {
		return err
	}
	compared, err := ancestry.Compare(o.format, o.reader(ctx), a.before, source)
	if err != nil {
		return err
	}
	originals := slices.DeleteFunc(compared.Theirs, func(commit ancestry.Commit) bool { return o.landed[commit.ID] })
	for _, original := range originals {
		o.landed[original.ID] = true
		o.of[original.ID] = cmp.Or(o.of[original.ID], a.user)
	}
	if !slices.ContainsFunc(originals, func(commit ancestry.Commit) bool { return o.of[commit.ID] != o.of[source] }) {
		return nil
	}
	if strategy == landing.Squash {
		a.squashed = originals
		return nil
	}
	return o.matchByDescription(ctx, originals, a.commits)
}

// matchByDescription gives each copy the owner of the next original that has its author and message.
func (o *owners) matchByDescription(ctx context.Context, originals, copies []ancestry.Commit) error {
	ownersOf := map[object.Description][]string{}
	for _, original := range originals {
		description, err := o.describe(ctx, original.ID)
		if err != nil {
			return err
		}
		ownersOf[description] = append(ownersOf[description], o.of[original.ID])
	}
	for _, copied := range copies {
		description, err := o.describe(ctx, copied.ID)
		if err != nil {
			return err
		}
		if next := ownersOf[description]; len(next) > 0 {
			o.of[copied.ID] = next[0]
			ownersOf[description] = next[1:]
		}
	}
	return nil
}
