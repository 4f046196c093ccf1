package repair

import (
	"context"
	"slices"

	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// annotationsAfterDrop returns the annotations for a state that continues from base without some later changes, which
// are newest first. It returns nil if the base's annotations can stay as they are.
//
// Dropping a change must not let a commit through a gate. So what those changes reported against a commit is kept. If
// one cannot be read, it may have withdrawn any success or approval, and so none of those is kept.
func annotationsAfterDrop(ctx context.Context, base *snapshot.Snapshot, dropped []Dropped) (*annotation.Edit, error) {
	objections := objectionsIn(dropped)
	distrusts := distrustsReports(base.Manifest, dropped)
	if len(objections) == 0 && !distrusts {
		return nil, nil
	}
	stored, err := base.Annotations(ctx)
	if err != nil {
		return nil, err
	}
	kept := annotation.NewEdit(stored)
	if distrusts {
		kept = withoutPasses(stored)
	}
	for _, objection := range objections {
		if err := repeatObjection(kept, objection, base.Time); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// distrustsReports reports whether a change that cannot be read may have overruled one of the base's checks or reviews.
func distrustsReports(base *manifest.Manifest, dropped []Dropped) bool {
	hasAnnotations := len(base.AnnotationTables) > 0 || base.RecentAnnotations != ""
	return hasAnnotations && slices.ContainsFunc(dropped, func(d Dropped) bool { return d.Unreadable })
}

// objectionsIn lists the rejections, and the checks that did not succeed, oldest first.
func objectionsIn(dropped []Dropped) (objections []manifest.Transaction) {
	for _, change := range slices.Backward(dropped) {
		for _, t := range change.Transactions {
			if t.Action == manifest.ReportCheck && t.Check.State != gate.Success ||
				t.Action == manifest.ReportReview && t.Review.State != gate.Approve {
				objections = append(objections, t)
			}
		}
	}
	return objections
}

// withoutPasses returns all annotations but the checks that succeeded and the approvals.
func withoutPasses(stored annotation.Stack) *annotation.Edit {
	kept := annotation.NewEdit(nil)
	for key, value := range stored.Scan("") {
		if !gate.IsPass(key, value) {
			kept.Set(key, value)
		}
	}
	return kept
}

// repeatObjection stores the check or the review of a transaction.
func repeatObjection(annotations *annotation.Edit, t manifest.Transaction, at manifest.Time) error {
	by := gate.Reporter{User: t.Actor.User, NamedByPattern: t.NamedByPattern, Teams: t.Teams}
	if t.Action == manifest.ReportCheck {
		return gate.SetCheck(annotations, gate.Check{Check: t.Check, Reporter: by, Time: at})
	}
	return gate.SetReview(annotations, gate.Review{Review: t.Review, Reporter: by, Time: at})
}

// carryAnnotations gives next, which continues from base, the annotations of annotationsAfterDrop. It stores them
// under next's epoch, which must be final.
func (s *Service) carryAnnotations(ctx context.Context, base *snapshot.Snapshot, dropped []Dropped, next *manifest.Manifest) error {
	kept, err := annotationsAfterDrop(ctx, base, dropped)
	if err != nil || kept == nil {
		return err
	}
	stack, err := kept.Stack()
	if err != nil {
		return err
	}
	table, err := stack.Merge(0, next.Horizon)
	if err != nil {
		return err
	}
	values := s.Registry.Blobs.Batch(base.Repo, next.Epoch, s.Registry.Version())
	next.AnnotationTables = nil
	next.RecentAnnotations = ""
	if table.Len() > 0 {
		next.AnnotationTables = []manifest.Blob{values.Table(table)}
	}
	return values.Store(ctx)
}
