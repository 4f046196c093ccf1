// Package review takes the checks and reviews that users report about commits, and lists them.
//
// A report is a transaction, which shares its batch with pushes and other reports. Package gate stores it
// and judges it. This package checks the request, finds the commit, and decides whether an approval is of
// the reviewer's own work.
package review

import (
	"context"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

// reportSize is the most that one report adds to a batch, apart from its teams.
const reportSize = 2 * (maxNote + maxURL)

// Service is safe for concurrent use. It checks the caller's access itself.
type Service struct {
	Repos    *repo.Directory
	Contents *contents.Service
}

// ReportCheck stores the state of a check. It finds check.Commit from the subject.
func (s *Service) ReportCheck(ctx context.Context, caller access.Caller, subject Subject, check manifest.Check) (gate.Check, error) {
	check, err := cleanCheck(check)
	if err != nil {
		return gate.Check{}, err
	}
	found, err := s.findToReport(ctx, caller, subject, "a check")
	if err != nil {
		return gate.Check{}, err
	}
	defer found.close()
	check.Commit = found.commit
	report := gate.Check{Check: check, Reporter: reporterOf(caller)}
	transaction := manifest.Transaction{Action: manifest.ReportCheck, Actor: caller.Actor, Check: check, NamedByPattern: report.NamedByPattern, Teams: report.Teams}
	err = s.publish(ctx, found, &transaction, func(annotations *annotation.Edit, now manifest.Time) error {
		report.Time = now
		return gate.SetCheck(annotations, report)
	})
	return report, err
}

// Review stores an approval or a rejection. It finds review.Commit from the subject. The target is as the
// user typed it, or empty for the default branch.
func (s *Service) Review(ctx context.Context, caller access.Caller, subject Subject, review manifest.Review) (gate.Review, error) {
	found, err := s.findToReport(ctx, caller, subject, "a review")
	if err != nil {
		return gate.Review{}, err
	}
	defer found.close()
	review, err = cleanReview(review, found.home.Head)
	if err != nil {
		return gate.Review{}, err
	}
	review.Commit = found.commit
	var work authorship
	if review.State == gate.Approve {
		work, err = findAuthorship(ctx, found, review.Target, caller.User)
		if err != nil {
			return gate.Review{}, err
		}
	}
	report := gate.Review{Review: review, Reporter: reporterOf(caller)}
	transaction := manifest.Transaction{Action: manifest.ReportReview, Actor: caller.Actor, NamedByPattern: report.NamedByPattern, Teams: report.Teams}
	err = s.publish(ctx, found, &transaction, func(annotations *annotation.Edit, now manifest.Time) error {
		report.Time = now
		report.OwnWork = work.isOwn(annotations, caller.User)
		transaction.Review = report.Review
		if err := gate.SetReview(annotations, report); err != nil {
			return err
		}
		for _, id := range work.own {
			// A later approval must find this even if the log is swept, or the fork is not named again.
			gate.RecordPusher(annotations, id, caller.User)
		}
		return nil
	})
	return report, err
}

func reporterOf(caller access.Caller) gate.Reporter {
	return gate.Reporter{User: caller.User, NamedByPattern: caller.NamedByPattern(), Teams: caller.Teams()}
}

// findToReport is find for a caller who is about to report something, which feature names.
func (s *Service) findToReport(ctx context.Context, caller access.Caller, subject Subject, feature string) (*located, error) {
	name, err := caller.Admit(ctx, s.Repos, subject.Repository, access.Write)
	if err != nil {
		return nil, err
	}
	if err := s.Repos.RequireVersion2(ctx, feature); err != nil {
		return nil, err
	}
	subject.Repository = name
	return s.find(ctx, caller, subject, access.Write)
}

// publish commits a transaction together with the annotations that store sets. store may also complete
// the transaction. If it fails, it must have set no annotation.
func (s *Service) publish(ctx context.Context, found *located, transaction *manifest.Transaction, store func(*annotation.Edit, manifest.Time) error) error {
	live, err := s.Repos.FindLive(ctx, found.name, (*publish.Repo).Known)
	if err != nil {
		return err
	}
	if live == nil || live.ID != found.home.Repo {
		return repo.NotFound(found.name)
	}
	size := reportSize + 2*int64(len(strings.Join(transaction.Teams, ",")))
	_, err = live.Publish(ctx, publish.Change{Size: size, Apply: func(ctx context.Context, draft *publish.Draft) error {
		if err := repo.RequireName(draft.Base.Manifest, found.name); err != nil {
			return err
		}
		annotations, err := draft.Annotations(ctx)
		if err != nil {
			return err
		}
		if err := store(annotations, draft.Time); err != nil {
			return err
		}
		draft.Commit(*transaction)
		return nil
	}})
	return err
}

// Checks lists the latest state of each of a commit's checks from each user.
func (s *Service) Checks(ctx context.Context, caller access.Caller, subject Subject) ([]gate.Check, error) {
	annotations, commit, err := s.findToList(ctx, caller, subject)
	return gate.Checks(annotations, commit), err
}

// Reviews lists a commit's latest review for each target from each user.
func (s *Service) Reviews(ctx context.Context, caller access.Caller, subject Subject) ([]gate.Review, error) {
	annotations, commit, err := s.findToList(ctx, caller, subject)
	return gate.Reviews(annotations, commit), err
}

// findToList returns the subject's commit and the annotations in which the caller may look it up.
func (s *Service) findToList(ctx context.Context, caller access.Caller, subject Subject) (annotation.Stack, object.ID, error) {
	found, err := s.find(ctx, caller, subject, access.Read)
	if err != nil {
		return nil, object.None, err
	}
	defer found.close()
	if found.home.Stranger() && found.source != found.home {
		// Having a copy of a hidden commit gives no right to what was said about it.
		objects := found.home.Objects()
		defer objects.Close()
		if hidden, err := objects.Hides(ctx, found.commit); hidden || err != nil {
			return nil, object.None, err
		}
	}
	annotations, err := found.home.Annotations(ctx)
	return annotations, found.commit, err
}
