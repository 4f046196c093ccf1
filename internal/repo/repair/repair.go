// Package repair finds what is missing or damaged in a store, and repairs it.
//
// A repair has two steps. The inspection writes nothing, and returns findings, each with its fix if there is one.
// Applying the report then runs those fixes. Fixes rebuild what can be derived from intact data, and never guess:
// a fix that would drop a change must be requested by that change's number.
//
// Package integrity finds the faults within a repository. If its current state cannot be served, a chain reads its
// manifests without trusting the pointer, a baseSearch picks the manifest to continue from, and a rollback
// publishes that manifest's refs as a new change.
package repair

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/integrity"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/store/damage"
)

// Service inspects and repairs. It is safe for concurrent use, even while other nodes repair the same store.
type Service struct {
	Registry *publish.Registry
	Upkeep   *upkeep.Upkeep
	// Inspectors check the records that belong to no repository.
	Inspectors []damage.Inspector
}

// Request says how to inspect and repair.
type Request struct {
	// To, unless zero, is the change to go back to.
	To Target
	// SearchStore allows a search of all repositories' manifests for a name that has neither a record nor a
	// witness. That lists the whole store.
	SearchStore bool
	// FinishCreation treats a first manifest that has neither a pointer nor a witness as a repository that has
	// lost its pointer. Otherwise it counts as a creation that failed or is under way.
	FinishCreation bool

	Actor    manifest.Actor
	Progress io.Writer
}

// Subject is the thing to inspect: one repository or, with the zero ID, the records that belong to no repository.
type Subject struct {
	ID manifest.RepoID
	// Name is empty for the records, and for a repository that nothing names.
	Name string
	// Deleted is set if the repository is known to be deleted.
	Deleted bool

	// nameFindings are what is wrong with its name.
	nameFindings []damage.Finding
	// changedAt is the time of its newest readable manifest, and deletedAt that of its deletion.
	changedAt, deletedAt manifest.Time
	// formerNames are those of that manifest.
	formerNames []manifest.FormerName
	// mayHaveName is set if it is damaged, and that manifest intends a rename, which a later one may have finished.
	mayHaveName string
	// shouldHoldName is set if the record of its name should be bound to it.
	shouldHoldName bool
	// neverCreated is set if it has no pointer, and nothing shows that it ever had one.
	neverCreated bool
}

// IsStore reports whether the subject is the records that belong to no repository.
func (s Subject) IsStore() bool { return s.ID == manifest.RepoID{} }

// Report is what is wrong with a subject, and what a repair would do about it.
type Report struct {
	Subject
	Integrity integrity.Report
	Findings  []damage.Finding
	// Newest is the highest number of any stored change. It is set only if the pointer is unusable.
	Newest uint64
	// Dropped are the changes that the fix, or else the advised rollback, would drop.
	Dropped []Dropped
}

// Inspect reads a whole subject from the store, bypassing every cache. It writes nothing.
func (s *Service) Inspect(ctx context.Context, subject Subject, request Request) (*Report, error) {
	report := &Report{Subject: subject}
	inspect := s.inspectRepository
	if subject.IsStore() {
		inspect = s.inspectStore
	}
	err := inspect(ctx, report, request)
	report.Findings = append(report.Findings, subject.nameFindings...)
	return report, err
}

// InspectNamed is Inspect for the repository with the given name, which may be deleted.
func (s *Service) InspectNamed(ctx context.Context, name string, request Request) (*Report, error) {
	subject, err := s.findByName(ctx, name, request.SearchStore)
	if err != nil {
		return nil, err
	}
	return s.Inspect(ctx, subject, request)
}

// PlanDigest identifies what Apply would do, so that a caller can tell whether it is still
// what a person agreed to. It is empty if there is nothing to do.
func (r *Report) PlanDigest() string {
	var text []byte
	for _, f := range r.Findings {
		if f.Fix != nil {
			text = fmt.Appendln(text, f.Fix.Description)
		}
	}
	if text == nil {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(text, r.Dropped)))
}

// Apply runs every fix in order, and returns the findings that it fixed. A fix may reveal further damage, so the
// caller should inspect the subject again.
func (r *Report) Apply(ctx context.Context) ([]damage.Finding, error) {
	return applyFixes(ctx, r.Findings)
}

func applyFixes(ctx context.Context, findings []damage.Finding) (done []damage.Finding, err error) {
	for _, finding := range findings {
		if finding.Fix == nil {
			continue
		}
		if err := finding.Fix.Apply(ctx); err != nil {
			return done, fmt.Errorf("%s: %w", finding.Fix.Description, err)
		}
		done = append(done, finding)
	}
	return done, nil
}
