package plan

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

// tagsPerStep is how many tags cost as much to look at as one commit.
const tagsPerStep = 16

// addTags adds the annotated tags of the planned objects, if the client asked for them.
func (s *selection) addTags(ctx context.Context) error {
	if !s.fetch.IncludeTags || s.plan.Objects.Len() == 0 {
		return nil
	}
	tags, err := s.tagsOfPlanned(ctx)
	if err != nil {
		return err
	}
	return s.eachNumber(ctx, tags, func(_ int, tag pack.Number) error {
		_, _, err := s.peel(ctx, tag, &s.plan.Objects)
		return err
	})
}

// tagsOfPlanned returns the annotated tags that refs name, and that lead to planned objects.
func (s *selection) tagsOfPlanned(ctx context.Context) (found []object.ID, _ error) {
	// These are the tags, and their targets, that are newer than the commit graph.
	var newTags, newTargets []object.ID
	scanned := 0
	for ref := range s.refs.Scan(refname.Tags) {
		scanned++
		if scanned%tagsPerStep == 0 {
			if err := s.step(ctx); err != nil {
				return nil, err
			}
		}
		if ref.Peeled == object.None {
			continue
		}
		target, err := s.history.TagTarget(ctx, ref.Peeled)
		switch {
		case err != nil:
			return nil, err
		case target == pack.NoNumber:
			newTags = append(newTags, ref.ID)
			newTargets = append(newTargets, ref.Peeled)
		case s.plan.Objects.Has(target):
			found = append(found, ref.ID)
		}
	}
	err := s.eachNumber(ctx, newTargets, func(i int, target pack.Number) error {
		if s.plan.Objects.Has(target) {
			found = append(found, newTags[i])
		}
		return nil
	})
	return found, err
}
