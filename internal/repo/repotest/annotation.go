package repotest

import (
	"context"
	"fmt"

	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// Annotate is a change that sets count annotations, which are numbered from first. Over 32 need a stored table.
func Annotate(first, count int) publish.Change {
	return publish.Change{Apply: func(ctx context.Context, draft *publish.Draft) error {
		annotations, err := draft.Annotations(ctx)
		if err != nil {
			return err
		}
		for i := range count {
			annotations.Set(fmt.Sprintf("%s%020dana", annotation.PusherPrefix, first+i), "")
		}
		draft.Commit(manifest.Transaction{Action: manifest.Push})
		return nil
	}}
}

// CountAnnotations returns how many annotations a snapshot has.
func CountAnnotations(ctx context.Context, s *snapshot.Snapshot) (count int, _ error) {
	annotations, err := s.Annotations(ctx)
	for range annotations.Scan("") {
		count++
	}
	return count, err
}
