package plan

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/git/pack"
)

const (
	// The client's history is searched only if the blobs that it may have already total at least
	// minRepeatedSize bytes, and at least 1/repeatedShare of the planned bytes.
	minRepeatedSize = 2 << 10
	repeatedShare   = 8
	// bytesPerCommit is how many of those bytes justify looking at one commit.
	bytesPerCommit = 32
)

// dropRestored drops the planned blobs that the client has from further back, because a commit restored a
// file or copied it from another branch. It spends time only in proportion to the bytes that it may save,
// and only on the commits that the graph file lists.
func (s *selection) dropRestored(ctx context.Context, clientTips []pack.Number) error {
	if len(clientTips) == 0 || s.repeated.Len() == 0 {
		return nil
	}
	possibleSavings, err := s.history.StoredSize(ctx, &s.repeated, pack.NoLimit)
	if err != nil || possibleSavings < minRepeatedSize {
		return err
	}
	total, err := s.history.StoredSize(ctx, &s.plan.Objects, repeatedShare*possibleSavings)
	if err != nil || total > repeatedShare*possibleSavings {
		return err
	}
	var seen pack.Numbers
	for pending := slices.Clone(clientTips); len(pending) > 0 && s.repeated.Len() > 0; pending = pending[1:] {
		if !seen.Add(pending[0]) {
			continue
		}
		if int64(seen.Len()) > possibleSavings/bytesPerCommit {
			break
		}
		commit, err := s.commit(ctx, pending[0])
		if err != nil {
			return err
		}
		if !s.boundary.Has(pending[0]) {
			pending = append(pending, commit.Parents...)
		}
		changes, err := s.history.StoredChanges(ctx, pending[0])
		if err != nil {
			return err
		}
		for _, change := range changes {
			if s.repeated.Has(change.Object) {
				s.repeated.Remove(change.Object)
				s.plan.Objects.Remove(change.Object)
			}
		}
	}
	return nil
}
