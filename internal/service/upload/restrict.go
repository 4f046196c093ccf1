package upload

import (
	"context"
	"errors"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/visible"
)

var errNotOurRef = errors.New("upload-pack: not our ref")

// restrict checks the wants, and rewrites a fetch so that it names only objects that the client may see.
// Otherwise the answer would acknowledge a hidden have, or deepen from a hidden shallow commit.
func (s *Service) restrict(ctx context.Context, view *access.View, fetch *protocol.Fetch) error {
	objects := view.ObjectsToFetch()
	defer objects.Close()
	err := eachVisibility(ctx, objects, fetch.Wants, func(want object.ID, isVisible bool) error {
		if !isVisible {
			return fmt.Errorf("%w %s", errNotOurRef, view.Format.AppendID(nil, want))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if fetch.Haves, err = keepVisible(ctx, objects, fetch.Haves); err != nil {
		return err
	}
	if fetch.Shallows, err = keepVisible(ctx, objects, fetch.Shallows); err != nil {
		return err
	}
	return s.resolveNames(ctx, view, fetch)
}

func keepVisible(ctx context.Context, objects *visible.Objects, ids []object.ID) (kept []object.ID, _ error) {
	err := eachVisibility(ctx, objects, ids, func(id object.ID, isVisible bool) error {
		if isVisible {
			kept = append(kept, id)
		}
		return nil
	})
	return kept, err
}

// eachVisibility tells visit, for each id, whether that object exists and is visible.
func eachVisibility(ctx context.Context, objects *visible.Objects, ids []object.ID, visit func(id object.ID, isVisible bool) error) error {
	for _, id := range objects.Unchecked.EachWithPrefetch(ctx, ids, objects.Unchecked.PrefetchTypes) {
		isVisible, err := objects.Has(ctx, id)
		if err == nil {
			err = visit(id, isVisible)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resolveNames turns the refs and revisions that a fetch names into ids, unless that was done.
func (s *Service) resolveNames(ctx context.Context, view *access.View, fetch *protocol.Fetch) error {
	deepen := &fetch.Deepen
	for _, name := range deepen.ExcludedRefs[len(deepen.Excluded):] {
		id, err := resolveExcludedRef(ctx, view, name)
		if err != nil {
			return err
		}
		deepen.Excluded = append(deepen.Excluded, id)
	}
	filter := &fetch.Filter
	for _, revision := range filter.SparseRevisions[len(filter.SparseIDs):] {
		id, err := s.resolve(ctx, view, revision)
		if err != nil {
			return err
		}
		filter.SparseIDs = append(filter.SparseIDs, id)
	}
	return nil
}

// resolveExcludedRef finds the ref that a client's --shallow-exclude names. As in git, exactly one must match.
func resolveExcludedRef(ctx context.Context, view *access.View, name string) (object.ID, error) {
	refs, err := view.Refs(ctx)
	if err != nil {
		return object.None, err
	}
	candidates := append(refname.Candidates(name), "refs/remotes/"+name, "refs/remotes/"+name+"/HEAD")
	if name == "HEAD" {
		candidates = append(candidates, view.Head)
	}
	var matches []object.ID
	for _, candidate := range candidates {
		if id := refs.Get(candidate).ID; id != object.None {
			matches = append(matches, id)
		}
	}
	switch len(matches) {
	case 0:
		return object.None, fault.Errorf(fault.BadRequest, "deepen-not is not a ref: %.200q", name)
	case 1:
		return matches[0], nil
	}
	return object.None, fault.Errorf(fault.BadRequest, "ambiguous deepen-not: more than one ref is named %.200q", name)
}

// resolve resolves a revision to an object that the client may see.
func (s *Service) resolve(ctx context.Context, view *access.View, revision string) (object.ID, error) {
	reader, err := s.Contents.Open(ctx, view)
	if err != nil {
		return object.None, err
	}
	defer reader.Close()
	return reader.ResolveObject(ctx, revision)
}
