package landing

import (
	"context"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
)

// plan is what Prepare found out about the history.
type plan struct {
	// tip is where the branch was. It is object.None if the landing creates the branch.
	tip object.ID
	// The plan also holds for a later tip that descends from tip, unless the branch has gained one of invalidatedBy: an
	// incoming commit, or the result of an earlier landing.
	invalidatedBy map[object.ID]bool

	// recorded is the result of an earlier, equal request, or zero.
	recorded annotation.Landing
	// earlier has the results of earlier landings of the incoming commits, and says whether each is still on the branch.
	earlier map[annotation.Landing]bool
	// repeatOf is zero unless the change has landed already. It is then the result to answer with.
	repeatOf annotation.Landing

	// incoming are the commits that the source would bring, each after its parents.
	incoming []ancestry.Commit
	// bases are the merge bases. If some of the source's commits have landed already, the last of those takes their place.
	bases []object.ID
}

func (p *plan) isRepeat() bool { return p.repeatOf.New != object.None }

func (b *builder) makePlan(ctx context.Context, refs reftable.Stack, annotations annotation.Reader) (p plan, err error) {
	p = plan{tip: refs.Get(b.Target).ID, invalidatedBy: map[object.ID]bool{}, earlier: map[annotation.Landing]bool{}}
	p.recorded, _ = annotation.GetLanding(annotations, b.recordKey())
	// A restore or a forced push may have taken the earlier result off the branch. The change then lands again.
	isRepeat, err := b.isOnBranch(ctx, p.recorded.New, p.tip)
	if err != nil || isRepeat {
		p.repeatOf = p.recorded
		return p, err
	}
	p.invalidatedBy[p.recorded.New] = true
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
		p.invalidatedBy[commit.ID] = true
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
	return ancestry.Reaches(b.format, b.getter(ctx), tip, commit)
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

func isMerge(commit ancestry.Commit) bool { return len(commit.Parents) > 1 }
