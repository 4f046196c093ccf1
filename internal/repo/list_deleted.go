package repo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/parallel"
	"github.com/refkeeper/refkeeper/internal/repo/catalogue"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// ListedDeleted is a deleted repository in a list.
type ListedDeleted struct {
	Listed
	// Skip is the argument of Undelete that brings it back.
	Skip int
	// By is the user who deleted it. It is empty if that is no longer known.
	By string
}

// DeletedCursor is a position in the list of deleted repositories: just after the one with this name and skip. The
// zero value is the start of the list.
type DeletedCursor struct {
	Name string
	Skip int
}

// ListDeleted returns up to limit repositories that Undelete can bring back, and whether there are more. They are in
// order of name, and then newest first. reader.MayRead is asked about each name, and is never given a snapshot.
func (dir *Directory) ListDeleted(ctx context.Context, reader Reader, after DeletedCursor, limit int) (page []ListedDeleted, more bool, err error) {
	last := strings.ToLower(after.Name)
	source, err := dir.candidatesAfter(ctx, catalogue.Selection{Patterns: reader.Patterns}, justBefore(last), catalogue.Deleted)
	if err != nil {
		return nil, false, err
	}
	wasListed := func(d ListedDeleted) bool { return d.Name.text == last && d.Skip <= after.Skip }
	return listPage(ctx, limit, source.next, func(ctx context.Context, candidate Candidate) ([]ListedDeleted, error) {
		if candidate.Name.text < last || !reader.MayRead(candidate.Name, nil) {
			return nil, nil
		}
		deleted, err := dir.deletedUnder(ctx, candidate)
		return slices.DeleteFunc(deleted, wasListed), err
	})
}

// justBefore returns a text that sorts before the given one, with no name in between.
func justBefore(text string) string {
	end := len(text) - 1
	if end < 0 || text[end] == 0 {
		return text
	}
	return text[:end] + string([]byte{text[end] - 1, '~'})
}

// deletedUnder returns the repositories of one name in the order in which Undelete skips them. Like Undelete, it
// cannot get past one that is unreadable.
func (dir *Directory) deletedUnder(ctx context.Context, candidate Candidate) ([]ListedDeleted, error) {
	bound, err := dir.binding(ctx, candidate.Name)
	if Unreadable(err) {
		return []ListedDeleted{{Listed: Listed{Name: candidate.Name, Err: err}}}, nil
	}
	if err != nil {
		return nil, err
	}
	ids := bound.IDs()
	if len(candidate.IDs) > 0 {
		ids = slices.DeleteFunc(ids, func(id manifest.RepoID) bool { return !slices.Contains(candidate.IDs, id) })
	}
	opened, err := parallel.Map(ctx, store.Parallel, ids, func(ctx context.Context, id manifest.RepoID) (ListedDeleted, error) {
		return dir.openDeleted(ctx, candidate, id)
	})
	if err != nil {
		return nil, err
	}
	deleted := slices.DeleteFunc(opened, func(one ListedDeleted) bool { return errors.Is(one.Err, ErrNotFound) })
	for i := range deleted {
		deleted[i].Skip = i
	}
	if last := slices.IndexFunc(deleted, func(one ListedDeleted) bool { return Unreadable(one.Err) }); last >= 0 {
		deleted = deleted[:last+1]
	}
	return deleted, nil
}

// openDeleted does not fail for a repository that is unreadable or not among the deleted ones, but sets its Err.
func (dir *Directory) openDeleted(ctx context.Context, candidate Candidate, id manifest.RepoID) (deleted ListedDeleted, _ error) {
	deleted.Name = candidate.Name
	state, err := dir.latest(ctx, id)
	switch {
	case Unreadable(err):
		deleted.Err = err
	case err != nil:
		return deleted, err
	case !state.Deleted() || !candidate.Matches(state):
		deleted.Err = ErrNotFound
	default:
		deleted.Snapshot = state
		deleted.By, err = deletedBy(ctx, state)
		return deleted, err
	}
	return deleted, nil
}

// maxChangesSinceDeletion limits the manifests that are read to find who deleted a repository.
const maxChangesSinceDeletion = 16

// deletedBy reads the log only if the tombstone does not name the user, as in format 1.
func deletedBy(ctx context.Context, state *snapshot.Snapshot) (string, error) {
	if state.Tombstone.By != "" {
		return state.Tombstone.By, nil
	}
	for range maxChangesSinceDeletion {
		for _, transaction := range state.Transactions {
			if transaction.Action == manifest.Delete {
				return transaction.Actor.User, nil
			}
		}
		var err error
		state, err = state.At(ctx, state.Seq-1)
		if errors.Is(err, snapshot.ErrNotRetained) || damage.Is(err) {
			break
		}
		if err != nil {
			return "", err
		}
	}
	return "", nil
}
