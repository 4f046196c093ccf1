package plan

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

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
		_, _, err := s.history.Peel(ctx, tag, func(n pack.Number) { s.plan.Objects.Add(n) })
		return err
	})
}

// tagsOfPlanned returns the annotated tags that refs name, and that lead to planned objects.
func (s *selection) tagsOfPlanned(ctx context.Context) (found []object.ID, _ error) {
	// These are the tags, and their targets, that are newer than the commit graph.
	var newTags, newTargets []object.ID
	for ref := range s.refs.Scan(refname.Tags) {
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
