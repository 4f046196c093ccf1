package landing

import (
	"context"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
)

// plan is what Prepare found out about the history. It also holds for any later tip that descends
// from tip and has gained none of the watched commits.
type plan struct {
	// tip is where the branch was. It is object.None if the landing creates the branch.
	tip     object.ID
	watched map[object.ID]bool

	// recorded is the result of an earlier, equal request, or zero. repeated says that it is still on the branch.
	recorded annotation.Landing
	repeated bool

	// incoming are the commits that the source would bring, each after its parents.
	incoming []ancestry.Commit
	// bases are the commits from which the source's changes are counted.
	bases []object.ID
}

func (b *builder) makePlan(ctx context.Context, refs reftable.Stack, annotations annotation.Reader) (p plan, err error) {
	p = plan{tip: refs.Get(b.Target).ID, watched: map[object.ID]bool{}}
	p.recorded, _ = annotation.GetLanding(annotations, b.key())
	// A restore or a forced push may have taken the earlier result off the branch. The change then lands again.
	p.repeated, err = b.isOnBranch(ctx, p.recorded.New, p.tip)
	if err != nil || p.repeated {
		return p, err
	}
	p.watched[p.recorded.New] = true
	if err := b.checkTarget(refs, p.tip); err != nil {
		return p, err
	}
	if err := b.checkCommitsExist(ctx); err != nil || b.Source == object.None || p.tip == object.None {
		return p, err
	}
	compared, err := ancestry.Compare(b.format, b.getter(ctx), p.tip, b.Source)
	if err != nil {
		return p, err
	}
	if len(compared.Bases) == 0 {
		return p, fault.Errorf(fault.Conflict, "refused: %s and %s have no commit in common", b.Source, b.Target)
	}
	p.incoming = compared.Theirs
	p.bases = compared.Bases
	for _, commit := range p.incoming {
		p.watched[commit.ID] = true
	}
	if b.Strategy == Rebase || b.Strategy == Squash {
		err = b.skipLanded(ctx, &p, annotations)
	}
	return p, err
}

// isOnBranch reports whether tip reaches a commit, which the repository need not have any more.
func (b *builder) isOnBranch(ctx context.Context, commit, tip object.ID) (bool, error) {
	if commit == object.None || tip == object.None {
		return false, nil
	}
	if _, exists, err := b.input.Objects.Type(ctx, commit); err != nil || !exists {
		return false, err
	}
	compared, err := ancestry.Compare(b.format, b.getter(ctx), commit, tip)
	return slices.Contains(compared.Bases, commit), err
}

// checkTarget refuses a missing branch, whose name is most likely misspelt, unless it is the repository's first.
func (b *builder) checkTarget(refs reftable.Stack, tip object.ID) error {
	hasBranches := refs.Get(b.input.Base.Head).ID != object.None
	switch {
	case tip != object.None && b.Start != object.None:
		return fault.Errorf(fault.Exists, "refused: %s exists already", b.Target)
	case tip == object.None && b.Start == object.None && hasBranches:
		return fault.Errorf(fault.NoSuchRef, "no such ref: there is no branch %.200q to land on", strings.TrimPrefix(b.Target, refname.Branches))
	}
	return nil
}

// checkCommitsExist checks the commits that the request names, which a repack may have dropped since they were
// looked up. The repository then has all that they reach.
func (b *builder) checkCommitsExist(ctx context.Context) error {
	named := []object.ID{b.Source, b.Start}
	for _, pick := range b.Picks {
		named = append(named, pick.From, pick.To)
	}
	for _, id := range named {
		if id == object.None {
			continue
		}
		t, exists, err := b.input.Objects.TypeIfVisible(ctx, id)
		switch {
		case err != nil:
			return err
		case !exists:
			return fault.Errorf(fault.NoSuchRevision, "no such revision: there is no commit %s", id)
		case t != object.Commit:
			return fault.Errorf(fault.BadRequest, "invalid request: only a commit can land on a branch, and %s is a %s", id, t)
		}
	}
	return nil
}

// skipLanded leaves out the first of the incoming commits, if a rebase or a squash has landed them already.
// So a client can go on committing and landing without fetching the copies of its own work.
func (b *builder) skipLanded(ctx context.Context, p *plan, annotations annotation.Reader) error {
	if slices.ContainsFunc(p.incoming, isMerge) {
		return nil
	}
	for i, commit := range slices.Backward(p.incoming) {
		for earlier := range annotation.Landings(annotations, b.Target, string(commit.ID)) {
			landed, err := b.isOnBranch(ctx, earlier.New, p.tip)
			switch {
			case err != nil:
				return err
			case !landed:
				continue
			case commit.ID != b.Source: // Otherwise the client has given a new key, to land all of it again.
				p.incoming = p.incoming[i+1:]
				p.bases = []object.ID{commit.ID}
			}
			return nil
		}
	}
	return nil
}

func isMerge(commit ancestry.Commit) bool { return len(commit.Parents) > 1 }
