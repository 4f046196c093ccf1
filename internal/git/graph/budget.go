package graph

import (
	"context"

	"github.com/refkeeper/refkeeper/internal/git/pack"
)

// CommitWithin is Commit for a caller that must limit its work. If the graph file lacks the commit, it takes
// the commit's size from bytesLeft, and fails with pack.ErrDeclined if that is too little.
func (h *History) CommitWithin(ctx context.Context, n pack.Number, bytesLeft *int64) (Commit, error) {
	stored, err := h.inFile(ctx, n)
	if err != nil {
		return Commit{}, err
	}
	if _, parsed := h.parsed[n]; !stored && !parsed {
		data, err := h.Content(ctx, n, *bytesLeft)
		if err != nil {
			return Commit{}, err
		}
		*bytesLeft -= int64(len(data))
	}
	return h.Commit(ctx, n)
}
