package contents

import (
	"context"
	"errors"

	"github.com/refkeeper/refkeeper/internal/git/merge"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/repo/quarantine"
)

// Conflicts returns the conflict that a merge of a commit into a branch would have, or nil. It needs no write access.
func (r *Reader) Conflicts(ctx context.Context, branch string, commit object.ID) (*merge.Conflict, error) {
	request := &landing.Request{Target: branch, Strategy: landing.Merge, Source: commit}
	input := landing.Input{Base: r.Snapshot, Objects: quarantine.Union{Base: r.objects}, Slots: r.service.Git.Queries, MayRunGit: true}
	_, err := r.service.Receive.Pusher.Landings.Begin(request).Prepare(ctx, input)
	if conflict, ok := errors.AsType[*merge.Conflict](err); ok {
		return conflict, nil
	}
	return nil, err
}
