package upkeep_test

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/repair"
	"github.com/refkeeper/refkeeper/internal/repo/repotest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/store/storetest"
)

func (s server) publishChange(change publish.Change) *snapshot.Snapshot {
	s.t.Helper()
	published, err := s.Registry.Repo(s.open(app).Repo).Publish(s.ctx, change)
	s.must(err)
	return published
}

func (s server) annotationCount(name string) int {
	s.t.Helper()
	count, err := repotest.CountAnnotations(s.ctx, s.open(name))
	s.must(err)
	return count
}

func newestAnnotationTable(s *snapshot.Snapshot) string {
	return manifest.Value{Kind: manifest.KindTable, Blob: s.AnnotationTables[len(s.AnnotationTables)-1]}.Key()
}

func TestASweepKeepsAnnotationTablesUntilTheyAreReplacedOrEmptied(t *testing.T) {
	run(t, func(s server, _ *storetest.Memory) {
		s.create(app)
		s.publishChange(repotest.Annotate(0, 100))
		s.publishChange(repotest.Annotate(100, 100))
		latest := s.publishChange(repotest.Annotate(200, 1))
		equal(s, "tables", len(s.keys(keys.TablePrefix)), 2)

		s.gc(app, 0)
		equal(s, "tables after a sweep", strings.Join(s.keys(keys.TablePrefix), " "), newestAnnotationTable(latest))
		equal(s, "annotations", s.annotationCount(app), 201)

		s.delete(app)
		s.gc(app, 0)
		equal(s, "tables of an emptied repository", len(s.keys(keys.TablePrefix)), 0)
		equal(s, "its recent annotations", s.latest(latest.Repo).RecentAnnotations, "")
	})
}

func TestARepackFreesAnUndeletedRepositoryOfItsSourcesAnnotationTables(t *testing.T) {
	run(t, func(s server, _ *storetest.Memory) {
		s.create(app)
		// A repack needs a pack to work on, and without refs it needs no git.
		s.publishChange(repotest.CreateBranch("main", repotest.NewCommit("main")))
		s.publishChange(repotest.DeleteBranch("main"))
		s.publishChange(repotest.Annotate(0, 100))
		equal(s, "annotations of a fork", len(s.fork().AnnotationTables), 0)
		s.delete(app)
		const revived = "team/revived"
		s.must(failure(s.Lifecycle.Undelete(s.ctx, s.name(app), s.name(revived), 0, nobody)))

		_, _, err := s.Maintenance.Compact(s.ctx, s.name(revived), true, upkeep.Request{})
		s.must(err)
		s.gc(revived, 0)

		equal(s, "the pin is needed after a repack", s.open(revived).NeedsPin(), false)
		equal(s, "annotations", s.annotationCount(revived), 100)
	})
}

// gateRule needs the check test, and an approval.
var gateRule = manifest.Rule{Refs: "refs/heads/main", Checks: []manifest.RequiredCheck{{Name: "test", User: "*"}}, Approvals: 1}

// report publishes the check test by "ci", or a review by a user, for repotest.NewCommit(commit).
func (s server) report(commit, state string, by gate.Reporter) *snapshot.Snapshot {
	s.t.Helper()
	id := repotest.NewCommit(commit).ID
	return s.publishChange(publish.Change{Apply: func(ctx context.Context, draft *publish.Draft) error {
		annotations, err := draft.Annotations(ctx)
		if err != nil {
			return err
		}
		actor := manifest.Actor{User: by.User}
		if by.User == "ci" {
			check := manifest.Check{Commit: id, Name: "test", State: state}
			draft.Commit(manifest.Transaction{Action: manifest.ReportCheck, Actor: actor, Check: check, NamedByPattern: by.NamedByPattern})
			return gate.SetCheck(annotations, gate.Check{Check: check, Reporter: by})
		}
		review := manifest.Review{Commit: id, Target: gateRule.Refs, State: state}
		draft.Commit(manifest.Transaction{Action: manifest.ReportReview, Actor: actor, Review: review, NamedByPattern: by.NamedByPattern})
		return gate.SetReview(annotations, gate.Review{Review: review, Reporter: by})
	}})
}

func (s server) passesGate(commit string) bool {
	s.t.Helper()
	annotations, err := s.open(app).Annotations(s.ctx)
	s.must(err)
	return gate.Judge(annotations, gateRule, gateRule.Refs, repotest.NewCommit(commit).ID, "lander") == nil
}

func (s server) goBackTo(change *snapshot.Snapshot) (description string) {
	s.t.Helper()
	report, err := s.Repair.InspectNamed(s.ctx, app, repair.Request{To: repair.Target{Seq: change.Seq}, Progress: io.Discard})
	s.must(err)
	fixed, err := report.Apply(s.ctx)
	s.must(err)
	return fixed[0].Fix.Description
}

var (
	ci, ciByPattern = gate.Reporter{User: "ci"}, gate.Reporter{User: "ci", NamedByPattern: true}
	lead, otherLead = gate.Reporter{User: "lead"}, gate.Reporter{User: "other-lead"}
)

func TestTheRepairOfALostAnnotationTableKeepsObjections(t *testing.T) {
	eachDamageKind(t, func(t *testing.T, kind damageKind) {
		run(t, func(s server, _ *storetest.Memory) {
			s.create(app)
			reporters := map[string]gate.Reporter{"good": ci, "failed": ci, "rejected": ci, "run again": ciByPattern}
			for commit, by := range reporters {
				s.report(commit, gate.Success, by)
				s.report(commit, gate.Approve, lead)
			}
			whole := s.open(app)
			lost := newestAnnotationTable(s.publishChange(repotest.Annotate(0, 100)))
			s.report("failed", gate.Failure, ci)
			s.report("rejected", gate.Reject, otherLead)
			s.report("run again", gate.Pending, ciByPattern)
			s.damageValue(kind, lost)
			equal(s, "the check names the table", strings.Contains(s.problems(app), lost), true)

			s.goBackTo(whole)

			s.gc(app, 0)
			equal(s, "problems", s.problems(app), "")
			for commit := range reporters {
				equal(s, commit+" passes", s.passesGate(commit), commit == "good")
			}
		})
	})
}

func TestNoPassOutlivesTheLossOfALaterChange(t *testing.T) {
	for name, recoverFrom := range map[string]func(server, *snapshot.Snapshot){
		"repair": func(s server, whole *snapshot.Snapshot) {
			equal(s, "the repair warns", strings.Contains(s.goBackTo(whole), "must be given again"), true)
		},
		"delete and undelete": func(s server, _ *snapshot.Snapshot) {
			s.delete(app)
			s.must(failure(s.Lifecycle.Undelete(s.ctx, s.name(app), s.name(app), 0, nobody)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(writer server, memory *storetest.Memory) {
				writer.create(app)
				writer.publishChange(repotest.Annotate(0, 100))
				writer.report("a", gate.Success, ci)
				writer.report("a", gate.Approve, lead)
				whole := writer.report("b", gate.Reject, lead)
				lost := writer.report("a", gate.Failure, ci)
				writer.damageValue(missing, lost.Link.Key(lost.Repo))
				s := start(writer.t, memory)

				recoverFrom(s, whole)

				annotations, err := s.open(app).Annotations(s.ctx)
				s.must(err)
				equal(s, "a passes", s.passesGate("a"), false)
				equal(s, "rejections of b", len(gate.Reviews(annotations, repotest.NewCommit("b").ID)), 1)
				equal(s, "annotations", s.annotationCount(app), 101)
			})
		})
	}
}
