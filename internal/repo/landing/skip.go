package landing

import (
	"context"
	"maps"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
)

// maxBoundary is how many commits findBase compares with each other.
const maxBoundary = 8

// skipLanded drops the incoming commits that an earlier rebase or squash has landed, and their ancestors. So a client
// can go on committing and landing without fetching the copies of its own work, and a reverted commit does not come back.
func (b *builder) skipLanded(ctx context.Context, p *plan, annotations annotation.Reader) error {
	skipped := map[object.ID]bool{}
	landsAgain := false
	for _, commit := range slices.Backward(p.incoming) {
		if !skipped[commit.ID] {
			earlier, err := b.findOnBranch(ctx, p, annotations, commit.ID)
			switch {
			case err != nil:
				return err
			case earlier.New == object.None || landsAgain:
				continue
			case commit.ID == b.Source && b.Key == "":
				p.repeatOf = earlier
				return nil
			case commit.ID == b.Source:
				landsAgain = true // The client has given a new key, so nothing is skipped.
				continue
			}
		}
		skipped[commit.ID] = true
		for _, parent := range commit.Parents {
			skipped[parent] = true
		}
	}
	if len(skipped) == 0 {
		return nil
	}
	p.incoming = slices.DeleteFunc(p.incoming, func(commit ancestry.Commit) bool { return skipped[commit.ID] })
	base, err := b.findBase(ctx, p.incoming)
	if base != object.None {
		p.bases = []object.ID{base}
	}
	return err
}

// findOnBranch returns the result of an earlier landing of a commit, if the branch still has that result, or zero.
func (b *builder) findOnBranch(ctx context.Context, p *plan, annotations annotation.Reader, commit object.ID) (found annotation.Landing, _ error) {
	for earlier := range annotation.Landings(annotations, b.Target, string(commit)) {
		isOnBranch, known := p.earlier[earlier]
		if !known {
			var err error
			isOnBranch, err = b.isOnBranch(ctx, earlier.New, p.tip)
			if err != nil {
				return found, err
			}
			p.earlier[earlier] = isOnBranch
		}
		if isOnBranch {
			found = earlier
		} else {
			p.invalidatedBy[earlier.New] = true
		}
	}
	return found, nil
}

// findBase returns the commit that some commits build on: that one of their outside parents which descends from
// all the others. It returns object.None if there is no such commit.
func (b *builder) findBase(ctx context.Context, commits []ancestry.Commit) (object.ID, error) {
	outside := map[object.ID]bool{}
	for _, commit := range slices.Backward(commits) {
		delete(outside, commit.ID)
		for _, parent := range commit.Parents {
			outside[parent] = true
		}
	}
	if len(outside) > maxBoundary {
		return object.None, nil
	}
	for _, one := range slices.Sorted(maps.Keys(outside)) {
		for other := range outside {
			if other == one {
				continue
			}
			isAncestor, err := ancestry.Reaches(b.format, b.getter(ctx), other, one)
			if err != nil {
				return object.None, err
			}
			if isAncestor {
				delete(outside, one)
				break
			}
		}
	}
	if len(outside) != 1 {
		return object.None, nil
	}
	return slices.Collect(maps.Keys(outside))[0], nil
}
