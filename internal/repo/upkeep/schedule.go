package upkeep

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// censusStep is the first step of a round. It divides the repositories into parts, which are the steps from 1 on.
const censusStep = 0

// schedule is the record by which nodes share the patrol. A node takes a lease on one step of the current round at a
// time. Two nodes may come to work on the same step, which only wastes work. All times are by the store's clock.
type schedule struct {
	// Current is the round that began last, with the findings of its finished steps.
	Current roundRecord `json:"current,omitzero"`
	// Parts is the number of parts in the last census that finished.
	Parts int `json:"parts,omitempty"`
	// Unassigned counts the parts, from the end, that no node has taken yet.
	Unassigned int     `json:"unassigned,omitempty"`
	Leases     []lease `json:"leases,omitempty"`
	// Active is when a node last took or renewed a lease.
	Active manifest.Time `json:"active,omitempty"`
	// Requested says that the next round is not to wait for the end of the period.
	Requested bool `json:"requested,omitempty"`

	// Last is the last round that finished, and Complete the last that had no failures.
	Last     roundRecord `json:"last,omitzero"`
	Complete roundRecord `json:"complete,omitzero"`
}

type roundRecord struct {
	// ID is random, since numbers repeat after the schedule is lost.
	ID     string           `json:"id"`
	Number uint64           `json:"number"`
	Began  manifest.Time    `json:"began"`
	Format manifest.Version `json:"format"`
	findings
}

// findings are the result of some visits.
type findings struct {
	// Damaged counts damaged repositories, and Unreadable those of them whose current state cannot be read.
	Damaged    int `json:"damaged,omitempty"`
	Unreadable int `json:"unreadable,omitempty"`
	// Failed counts the other repositories that could not be read, and those for which a hook failed.
	Failed int  `json:"failed,omitempty"`
	Paused bool `json:"paused,omitempty"`
}

func (f *findings) add(more findings) {
	f.Damaged += more.Damaged
	f.Unreadable += more.Unreadable
	f.Failed += more.Failed
	f.Paused = f.Paused || more.Paused
}

type lease struct {
	Step  int           `json:"step"`
	Node  string        `json:"node"`
	Until manifest.Time `json:"until"`
}

// step is a piece of work that a node has taken.
type step struct {
	round  roundRecord
	number int
}

// applicant is a node that asks for a step.
type applicant struct {
	node   string
	now    time.Time
	format manifest.Version
	retain Retention
	// paused says that the node cannot sweep, and mayBegin that it may begin a round.
	paused, mayBegin bool
}

// isAhead reports whether t came from a clock that was far ahead.
func (a applicant) isAhead(t manifest.Time) bool {
	return t.UTC().Sub(a.now) > maxLease+MaxSkew
}

// hasPassed reports whether at least d has passed since t, or t cannot be trusted.
func (a applicant) hasPassed(t manifest.Time, d time.Duration) bool {
	return a.now.Sub(t.UTC()) >= d || a.isAhead(t)
}

func (s *schedule) underWay() bool { return s.Unassigned > 0 || len(s.Leases) > 0 }

// take gives the applicant a step, if there is one to do. That may be one that the applicant has already, since a
// swap may have had an unknown outcome.
func (s *schedule) take(a applicant) (taken step, ok bool) {
	// A node that cannot sweep leaves the work to those that can, until it is plain that there are none.
	var delay time.Duration
	joinsPausedRound := s.underWay() && s.Current.Paused
	if a.paused && !joinsPausedRound {
		delay = 2 * a.retain.pollInterval()
	}
	free := slices.IndexFunc(s.Leases, func(l lease) bool { return l.Node == a.node || a.hasPassed(l.Until, delay) })
	switch {
	case free >= 0 && s.Leases[free].Step != censusStep:
		taken.number = s.Leases[free].Step
		s.Leases[free].Node = a.node
	case s.Unassigned > 0 && (delay == 0 || a.hasPassed(s.Active, a.retain.leaseLifetime()+delay)):
		s.Unassigned--
		taken.number = s.Parts - s.Unassigned
		s.Leases = append(s.Leases, lease{Step: taken.number, Node: a.node})
	case a.mayBegin && (free >= 0 || !s.underWay() && s.isDue(a, delay)):
		// A census is never taken over, since the parts of two censuses do not fit together.
		s.Current = roundRecord{ID: rand.Text(), Number: s.Current.Number + 1, Began: manifest.At(a.now), Format: a.format}
		s.Current.Paused = a.paused
		s.Requested = false
		s.Leases = []lease{{Step: censusStep, Node: a.node}}
	default:
		return step{}, false
	}
	s.Current.Format = min(s.Current.Format, a.format)
	taken.round = s.Current
	return taken, s.renew(taken, a.now, a.retain.leaseLifetime())
}

func (s *schedule) isDue(a applicant, delay time.Duration) bool {
	urgent := s.Requested || s.Current.Paused || s.Current.Format < a.format
	return urgent && !a.paused || a.hasPassed(s.Current.Began, a.retain.patrolPeriod()+delay)
}

// leaseOn returns the position of a step's lease, whoever has it, or -1 if the step is over.
func (s *schedule) leaseOn(of step) int {
	return slices.IndexFunc(s.Leases, func(l lease) bool { return l.Step == of.number && s.Current.ID == of.round.ID })
}

// renew makes the lease on a step last for lifetime, and reports whether the step is still to be finished.
func (s *schedule) renew(of step, now time.Time, lifetime time.Duration) bool {
	i := s.leaseOn(of)
	if i >= 0 {
		s.Active = manifest.At(now)
		s.Leases[i].Until = manifest.At(now.Add(lifetime))
	}
	return i >= 0
}

// release ends the lease that a node has on a step. The next node to ask gets the step.
func (s *schedule) release(of step, node string) bool {
	i := s.leaseOn(of)
	if i < 0 || s.Leases[i].Node != node {
		return false
	}
	s.Leases[i] = lease{Step: of.number}
	return true
}

// finish records a step's result, unless another node has. For a census, that includes the number of parts.
func (s *schedule) finish(done step, found findings, parts int) bool {
	i := s.leaseOn(done)
	if i < 0 {
		return false
	}
	s.Leases = slices.Delete(s.Leases, i, i+1)
	s.Current.add(found)
	if done.number == censusStep {
		s.Parts = parts
		s.Unassigned = parts
	}
	if !s.underWay() {
		s.report(s.Current)
	}
	return true
}

// abandon gives up the round of a step that cannot be done, so that a new round begins.
func (s *schedule) abandon(failed step) bool {
	if s.leaseOn(failed) < 0 {
		return false
	}
	s.Leases = nil
	s.Unassigned = 0
	s.Current.Began = 0
	return true
}

func (s *schedule) report(finished roundRecord) {
	s.Last = finished
	if finished.Failed == 0 {
		s.Complete = finished
	}
}
