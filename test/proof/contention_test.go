package proof

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/test/proof/refdb"
)

func TestLandingIsPublishedOnlyAsItsHookSawIt(t *testing.T) {
	s := newLandingScript(t)
	s.a.setHook(s.newHook())
	ch := s.propose(squash)
	other := s.propose(squash)
	s.must(s.landAround(ch, func() { s.b.mustLand(other) }).err)
	s.wantLanded(ch, other)
}

func TestReservationOfACrashedNodeExpires(t *testing.T) {
	s := newLandingScript(t)
	ch := s.propose(inSlots(0))
	before := s.propose(inSlots(1))
	meanwhile := s.propose(inSlots(2))
	waiting := s.propose(inSlots(3))
	s.b.mustLand(before)
	s.landAround(ch, func() {
		s.b.mustLand(meanwhile)
		s.a.holdSwap().fault <- faulty.Fault{Outcome: faulty.ReplyLost, Crash: true} // That swap publishes the reservation.
	})
	standing := s.latest().Reservations
	if len(standing) != 1 || !slices.Equal(standing[0].Paths, []string{sharedFile}) {
		t.Fatalf("the reservations are %+v, want one of the shared file", standing)
	}

	s.b.mustLand(waiting)
	if now := s.latest(); now.Time < standing[0].Until || len(now.Reservations) > 0 {
		t.Errorf("a change to the file landed at %v and left %+v, after the reservation %+v", now.Time, now.Reservations, standing[0])
	}
	s.b.mustLand(ch)
	s.wantLanded(before, meanwhile, waiting, ch)
}

// Plain pushes wait for no reservation, and so can beat a landing that needs a hook every time.
func TestLandingThatKeepsLosingIsToldBusy(t *testing.T) {
	const wantAttempts = 9
	s := newLandingScript(t)
	s.a.setHook(s.newHook())
	ch := s.propose(work{route: byCommit})
	var winners []*change
	tip := s.tip()
	for range 2 * wantAttempts {
		winner := s.newChange(tip, squash)
		s.must(s.b.pushTopic(project, "agent", winner))
		winners = append(winners, winner)
		tip = winner.Source
	}
	var attempts atomic.Int32
	s.a.connection.SetPolicy(func(_ context.Context, call faulty.Call) faulty.Fault {
		isLanding := false
		s.recordRequests(call.Key, call.Data, func(request string, _ manifest.Link) { isLanding = isLanding || request != "" })
		if isLanding && int(attempts.Load()) < len(winners) {
			winner := winners[attempts.Add(1)-1]
			if err := s.b.update(project, refdb.Command{Ref: main, Old: winner.Parent, New: winner.Source}); err != nil {
				t.Error(err)
			}
		}
		return faulty.Fault{}
	})
	if answer := s.a.land(project, "agent", ch); !fault.Is(answer.err, fault.Busy) || attempts.Load() != wantAttempts {
		t.Fatalf("after %d attempts the landing was told %+v, want busy after %d", attempts.Load(), answer, wantAttempts)
	}
	if s.count(manifest.Reserve) == 0 || len(s.latest().Reservations) > 0 {
		t.Errorf("%d changes of reservations left %+v, want some that leave none", s.count(manifest.Reserve), s.latest().Reservations)
	}
	s.wantLanded(winners[:wantAttempts]...)

	s.a.connection.StopFaults()
	s.a.mustLand(ch)
	s.wantLanded(append(winners[:wantAttempts], ch)...)
}
