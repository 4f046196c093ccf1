package repair

import (
	"context"
	"errors"
	"io"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/damage"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/publish"
	"github.com/refkeeper/refkeeper/internal/record"
	"github.com/refkeeper/refkeeper/internal/snapshot"
	"github.com/refkeeper/refkeeper/internal/store"
)

// Settle is for a bucket whose ledger tier was abandoned. A drain that was cut off may have
// stored a new repository's manifests without its pointer, or its pointer without its name,
// and either looks like damage. Settle finishes such a creation if its manifests are whole,
// and otherwise makes it a deleted repository. It returns what it did.
func Settle(ctx context.Context, bucket store.Store) (done []string, err error) {
	registry := publish.NewRegistry(bucket, blobs.New(bucket, nil), func(*snapshot.Snapshot) {})
	defer registry.Close()
	s := &Service{Registry: registry}
	subjects, err := s.survey(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, subject := range subjects {
		report := &Report{Subject: subject}
		if err := s.planSettling(ctx, report); err != nil {
			return done, err
		}
		fixed, err := report.Apply(ctx)
		for _, f := range fixed {
			done = append(done, subject.Name+": "+f.Fix.Description)
		}
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

// planSettling leaves alone what has a witness. The drain stores witnesses last, so that is real damage.
func (s *Service) planSettling(ctx context.Context, report *Report) error {
	key := report.ID.PointerKey()
	witnessed, err := record.Witnessed(ctx, s.Registry.Store, key)
	if witnessed || err != nil {
		return err
	}
	_, err = s.Registry.Store.Load(ctx, key, store.Absent)
	if errors.Is(err, store.ErrNotFound) {
		err = s.planCreation(ctx, report)
	}
	report.Findings = append(report.Findings, report.naming...)
	return err
}

func (s *Service) planCreation(ctx context.Context, report *Report) error {
	if err := s.inspectChain(ctx, report, Request{Progress: io.Discard}, store.ErrCorrupt); err != nil {
		return err
	}
	if report.Findings[0].Fix == nil {
		report.Findings[0].Fix = &damage.Fix{
			Description: "Delete the repository, whose creation is not whole",
			Apply:       func(ctx context.Context) error { return s.bury(ctx, report.Subject, manifest.Actor{}) },
		}
	}
	return nil
}
