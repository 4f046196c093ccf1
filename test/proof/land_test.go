package proof

import (
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/test/proof/refdb"
)

func TestLandingFollowsAMovedTip(t *testing.T) {
	forEachWay(t, func(s *script, way work) {
		ch := s.propose(way)
		other := s.propose(inSlots(0))
		s.must(s.landAround(ch, func() { s.b.mustLand(other) }).err)
		s.wantLanded(ch, other)
	})
}

func TestTextIsMergedAgainAfterItsFileChanged(t *testing.T) {
	forEachWay(t, func(s *script, way work) {
		way.slots = []int{0}
		ch := s.propose(way)
		before := s.propose(inSlots(1))
		meanwhile := s.propose(inSlots(2))
		s.b.mustLand(before)
		s.must(s.landAround(ch, func() { s.b.mustLand(meanwhile) }).err)
		s.wantLanded(ch, before, meanwhile)
	})
}

func TestConflictArisesBeforeTheSwap(t *testing.T) {
	forEachWay(t, func(s *script, way work) {
		way.slots = []int{0}
		ch := s.propose(way)
		other := s.propose(inSlots(0))
		wantError(s.t, s.landAround(ch, func() { s.b.mustLand(other) }).err, conflictRefusal)
		s.wantLanded(other)
	})
}

// A merge that kept its earlier base would bring the lost change into the history, but not into the files.
func TestRestoreTakesAwayALandingsBase(t *testing.T) {
	s := newLandingScript(t)
	start := s.latest().Seq
	lost := s.propose(squash)
	s.b.mustLand(lost)
	ch := s.propose(work{route: byMerge, strategy: landing.Merge})
	s.must(s.landAround(ch, func() { s.must(s.b.restore(project, start, main)) }).err)
	s.wantLanded(lost, ch)
	if s.checker.Files(s.tip())[ownFile(lost.Marks[0])] == "" {
		t.Errorf("main has the commit %v, but not its file", lost.Marks)
	}
}

func TestRepackDropsALandingsSource(t *testing.T) {
	for route, isRefused := range map[route]bool{byMerge: true, byPush: false} { // A push brings the source along.
		t.Run(strings.Fields(string(route))[0], func(t *testing.T) {
			s := newLandingScript(t)
			ch := s.propose(work{route: route, strategy: landing.Merge, slots: []int{0}})
			other := s.propose(inSlots(1))
			s.b.mustLand(other)
			answer := s.landAround(ch, func() {
				if route == byMerge {
					s.must(s.b.update(project, refdb.Command{Ref: ch.topic(), Old: ch.Source}))
				}
				s.must(s.b.repack(project))
			})
			if isRefused {
				wantError(t, answer.err, "missing necessary objects")
				s.wantLanded(other)
				return
			}
			s.must(answer.err)
			s.wantLanded(other, ch)
		})
	}
}

func TestRepeatAfterARevertLandsNothing(t *testing.T) {
	forEachWay(t, func(s *script, way work) {
		ch := s.propose(way)
		other := s.propose(squash)
		s.b.mustLand(other)
		first := s.b.mustLand(ch)
		revert := s.propose(work{route: byCommit, reverts: ch})
		s.b.mustLand(revert)
		s.wantRepeat(s.a.mustLand(ch), first.commit)
		s.wantLanded(other, ch, revert)
	})
}

func TestRepeatOvertakesTheFirstRequest(t *testing.T) {
	forEachWay(t, func(s *script, way work) {
		ch := s.propose(way)
		other := s.propose(squash)
		s.b.mustLand(other)
		var repeat landed
		var revert *change
		overtaken := s.landAround(ch, func() {
			repeat = s.b.mustLand(ch)
			revert = s.propose(work{route: byCommit, reverts: ch})
			s.b.mustLand(revert)
		})
		s.wantRepeat(overtaken, repeat.commit)
		s.wantLanded(other, ch, revert)
	})
}

func TestRepeatSettlesAnUnknownOutcome(t *testing.T) {
	for name, outcome := range map[string]faulty.Outcome{"applied": faulty.ReplyLost, "not applied": faulty.RequestLost} {
		t.Run(name, func(t *testing.T) {
			forEachWay(t, func(s *script, way work) {
				ch := s.propose(way)
				s.must(errorOf(s.a.listRefs(project))) // A swap from an earlier state would never be applied.
				s.a.holdSwap().fault <- faulty.Fault{Outcome: outcome, Crash: true}
				if answer := s.a.land(project, "agent", ch); !answer.unknown {
					s.t.Errorf("a node that crashed in its swap answered %+v", answer)
				}
				if repeat := s.b.mustLand(ch); repeat.repeated != (outcome == faulty.ReplyLost) {
					s.t.Errorf("the repeat was told %+v", repeat)
				}
				s.wantLanded(ch)
			})
		})
	}
}

func TestRestoredChangeLandsAgain(t *testing.T) {
	s := newLandingScript(t)
	ch := s.propose(squash)
	start := s.latest().Seq
	s.a.mustLand(ch)
	s.must(s.b.restore(project, start, main))
	if answer := s.a.mustLand(ch); answer.repeated {
		t.Errorf("a change that is not on the branch was told %+v", answer)
	}
	s.wantLanded(ch)
}
