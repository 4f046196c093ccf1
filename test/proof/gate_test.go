package proof

import (
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/test/proof/refdb"
)

var merge = work{route: byMerge, strategy: landing.Merge}

func (s *script) vouch(ch *change) {
	s.t.Helper()
	s.must(s.b.reportCheck(project, "ci", ch.Source, "test", "success"))
	s.must(s.b.review(project, "lead-3", ch.Source, main, "approve"))
}

func TestGateClosesBeforeTheSwap(t *testing.T) {
	closings := map[string]func(*script, *change) error{
		"the check fails":      func(s *script, ch *change) error { return s.b.reportCheck(project, "ci", ch.Source, "test", "failure") },
		"the check runs again": func(s *script, ch *change) error { return s.b.reportCheck(project, "ci", ch.Source, "test", "pending") },
		"another lead rejects": func(s *script, ch *change) error { return s.b.review(project, "lead-1", ch.Source, main, "reject") },
		"the rule asks for more": func(s *script, _ *change) error {
			stricter := needsBoth
			stricter.Approvals = 2
			return s.b.protect(project, stricter)
		},
	}
	for name, closeGate := range closings {
		t.Run(name, func(t *testing.T) {
			s := newLandingScript(t)
			s.must(s.b.protect(project, needsBoth))
			ch := s.propose(merge)
			s.vouch(ch)
			wantError(t, s.landAround(ch, func() { s.must(closeGate(s, ch)) }).err, gateRefusal)
			s.wantLanded()
		})
	}
}

func TestRuleAppearsBeforeALandingsSwap(t *testing.T) {
	forEachWay(t, func(s *script, way work) {
		answer := s.landAround(s.propose(way), func() { s.must(s.b.protect(project, needsCheck)) })
		wantError(s.t, answer.err, gateRefusal)
		s.wantLanded()
	})
}

func TestRuleAppearsBeforeAPushsSwap(t *testing.T) {
	s := newLandingScript(t)
	ch := s.propose(merge)
	swap := s.a.holdSwap()
	result := swap.during(func() error { return s.a.update(project, refdb.Command{Ref: main, Old: ch.Parent, New: ch.Source}) })
	s.must(s.b.protect(project, needsCheck))
	swap.release()
	wantError(t, result(), gateRefusal)
	s.wantLanded()
}

func TestCheckByTheWrongUserDoesNotCount(t *testing.T) {
	s := newLandingScript(t)
	s.must(s.b.protect(project, needsCheck))
	ch := s.propose(merge)
	s.must(s.b.reportCheck(project, "agent", ch.Source, "test", "success"))
	s.must(s.b.reportCheck(project, "ci", ch.Source, "test-2", "success"))
	wantError(t, s.a.land(project, "agent", ch).err, gateRefusal)
	s.wantLanded()
	s.vouch(ch)
	s.a.mustLand(ch)
	s.wantLanded(ch)
}

func TestApprovalByTheWrongUserDoesNotCount(t *testing.T) {
	for who, reviewer := range map[string]string{"its pusher": "lead-1", "its lander": "lead-2", "no approver": "agent"} {
		t.Run(who, func(t *testing.T) {
			s := newLandingScript(t)
			s.must(s.b.protect(project, needsApproval))
			ch := s.newChange(s.tip(), merge)
			s.must(s.b.pushTopic(project, "lead-1", ch))
			s.must(s.b.review(project, reviewer, ch.Source, main, "approve"))
			wantError(t, s.a.land(project, "lead-2", ch).err, gateRefusal)
			s.wantLanded()
			s.vouch(ch)
			s.must(s.a.land(project, "lead-2", ch).err)
			s.wantLanded(ch)
		})
	}
}

func TestSecondCheckedChangeLandsAfterTheFirst(t *testing.T) {
	s := newLandingScript(t)
	s.must(s.b.protect(project, needsBoth))
	first := s.propose(merge)
	second := s.propose(merge)
	s.vouch(first)
	s.vouch(second)
	var answer landed
	s.must(s.landAround(second, func() { answer = s.b.mustLand(first) }).err)
	s.must(s.b.reportCheck(project, "ci", first.Source, "test", "failure"))
	s.wantRepeat(s.a.mustLand(first), answer.commit)
	s.wantLanded(first, second)
}
