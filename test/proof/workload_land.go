package proof

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/repo/upkeep"
	"github.com/refkeeper/refkeeper/internal/store/faulty"
	"github.com/refkeeper/refkeeper/test/proof/refdb"
)

const (
	// changesEach is the number of changes that each client makes in a run of landings.
	changesEach = 9
	// maxRequests is how often a client asks to land a change before it gives up.
	maxRequests = 4
)

// prepareLandings gives one node a hook in some seeds. In most seeds it keeps all history, because a landing
// that is no longer retained may land again, and the checker can then say less about its repeats.
func (w *workload) prepareLandings() {
	w.requests = changesEach
	if w.random.percent(50) {
		w.hook = w.newHook()
	}
	if w.random.percent(70) {
		w.patrolRetention = upkeep.Forever
		w.sweepRetentions = []upkeep.Retention{upkeep.Forever}
	}
}

// lander is a client that lands changes on main. It also does the administration, so that a slow machine
// meets no more of that than a fast one.
type lander struct {
	*workload
	generator
	// landed are the changes that it was told have landed.
	landed []*change
}

func (w *workload) landChanges(random generator) {
	l := &lander{workload: w, generator: random}
	for i := 0; i < w.requests && len(w.failures()) == 0; i++ {
		name := names[pick(random, 0, 0, 0, 0, 0, 1)]
		l.administer(name)
		if tip := l.readTip(name); tip != object.None {
			l.workOn(name, tip)
		}
	}
}

func (l *lander) anyServer() *server { return l.server(l.generator) }

func (l *lander) administer(name string) {
	s := l.anyServer()
	switch roll := l.IntN(100); {
	case roll < 10:
		_ = s.protect(name, pick(l.generator, needsCheck, needsApproval, needsBoth))
	case roll < 22:
		_ = s.unprotect(name)
	case roll < 28:
		if now, err := s.open(name); err == nil && now != nil {
			_ = l.anyServer().restore(name, now.Seq-l.Uint64N(min(now.Seq, 12)), pick(l.generator, "", main))
		}
	case roll < 35:
		_ = s.delete(names[1])
		if l.percent(30) {
			_ = s.undelete(names[1], names[1])
		}
		_ = l.anyServer().fork(names[0], names[1])
	}
}

// readTip returns where main is, or object.None. It starts the branch if there is none.
func (l *lander) readTip(name string) object.ID {
	seen, err := l.anyServer().listRefs(name)
	if err == nil && seen.Refs[main] == object.None {
		root, objects := l.objects.root()
		_, _ = l.anyServer().push(name, push{commands: []refdb.Command{{Ref: main, New: root}}, pack: whole(objects...)})
		seen, _ = l.anyServer().listRefs(name)
	}
	return seen.Refs[main]
}

func (l *lander) workOn(name string, tip object.ID) {
	w := work{
		route:      pick(l.generator, byMerge, byPush, byPush, byCommit),
		strategy:   pick(l.generator, landing.Merge, landing.Squash, landing.Squash, landing.Rebase, landing.Rebase, landing.FastForward),
		twoCommits: l.percent(30),
	}
	if w.route == byCommit {
		w.strategy = landing.Rebase
	}
	if len(l.landed) > 0 && l.percent(25) {
		w.reverts = l.landed[len(l.landed)-1]
	} else if l.percent(50) {
		w.slots = []int{l.IntN(pick(l.generator, 2, slots))}
	}
	ch := l.newChange(tip, w)
	author := pick(l.generator, "agent", "agent", "lead-1")
	hasTopic := ch.route == byMerge || ch.route == byPush && l.percent(50)
	if hasTopic {
		_ = l.anyServer().pushTopic(name, author, ch)
		l.vouchOrPretend(name, ch)
	}
	if hasTopic && l.percent(15) {
		_, _ = l.anyServer().push(name, push{user: author, commands: []refdb.Command{{Ref: main, Old: tip, New: ch.Source}}})
		return
	}
	if !l.landWithRepeats(name, ch) {
		return
	}
	l.landed = append(l.landed, ch)
	if hasTopic && l.percent(30) { // A repack may then drop the source.
		_, _ = l.anyServer().push(name, push{commands: []refdb.Command{{Ref: ch.topic(), Old: ch.Source}}})
	}
	if w.reverts != nil {
		l.reachIf(repeatAfterRevert, l.anyServer().land(name, "agent", w.reverts).repeated)
	} else if l.percent(25) {
		l.anyServer().land(name, "agent", pick(l.generator, l.landed...))
	}
}

// landWithRepeats repeats a request until it gets a clear answer, and reports whether the change has landed.
func (l *lander) landWithRepeats(name string, ch *change) bool {
	for range maxRequests {
		answer := l.landBesideOthers(name, ch)
		switch {
		case answer.err == nil:
			return true
		case answer.says(gateRefusal) && ch.Source != object.None, answer.says("no such revision") && ch.route == byMerge:
			_ = l.anyServer().pushTopic(name, "agent", ch)
			l.vouch(name, ch)
		case answer.says(gateRefusal), answer.says(conflictRefusal), answer.says("not a fast-forward"):
			return false
		}
	}
	return false
}

// landBesideOthers sends one request. Sometimes an equal one runs beside it, or a report that blocks the change.
// Sometimes its node crashes at the swap, since few other faults leave a client without a verdict.
func (l *lander) landBesideOthers(name string, ch *change) landed {
	user := pick(l.generator, "agent", "agent", "agent", "lead-2")
	if ch.route == byCommit {
		user = "agent" // Another user's commit would be another change, and no repeat.
	}
	other := l.anyServer()
	var beside sync.WaitGroup
	defer beside.Wait()
	switch roll := l.IntN(100); {
	case roll < 25:
		beside.Go(func() { l.reachIf(repeatAtOnce, other.land(name, user, ch).repeated) })
	case ch.Source == object.None:
	case roll < 33:
		beside.Go(func() { _ = other.reportCheck(name, "ci", ch.Source, "test", "failure") })
	case roll < 38:
		beside.Go(func() { _ = other.review(name, "lead-3", ch.Source, main, "reject") })
	}
	s := l.anyServer()
	if l.percent(7) {
		s.nextSwap.Store(&faulty.Fault{Outcome: pick(l.generator, faulty.ReplyLost, faulty.ReplyLost, faulty.RequestLost), Crash: true})
	}
	return s.land(name, user, ch)
}

// withNextSwap wraps a node's policy, so that it injects s.nextSwap.
func (s *server) withNextSwap(policy faulty.Policy) faulty.Policy {
	return func(ctx context.Context, call faulty.Call) faulty.Fault {
		if call.Op == faulty.Swap && strings.HasSuffix(call.Key, "/pointer") {
			if fault := s.nextSwap.Swap(nil); fault != nil {
				return *fault
			}
		}
		return policy(ctx, call)
	}
}

// vouch gives a change all that any rule requires.
func (l *lander) vouch(name string, ch *change) {
	_ = l.anyServer().reportCheck(name, "ci", ch.Source, "test", "success")
	_ = l.anyServer().review(name, "lead-3", ch.Source, main, "approve")
}

// vouchOrPretend gives a change a check and an approval, each of which may be one that must not count.
func (l *lander) vouchOrPretend(name string, ch *change) {
	checker := pick(l.generator, "ci", "ci", "ci", "agent", "ci-2")
	check := pick(l.generator, "test", "test", "test", "test", "test-2")
	state := pick(l.generator, "success", "success", "success", "success", "pending")
	_ = l.anyServer().reportCheck(name, checker, ch.Source, check, state)
	// lead-1 may have pushed the change, and lead-2 may land it.
	reviewer := pick(l.generator, "lead-1", "lead-2", "lead-3", "agent-2")
	_ = l.anyServer().review(name, reviewer, ch.Source, pick(l.generator, main, main, main, main+"-2"), "approve")
}

func (s *server) pushTopic(name, author string, ch *change) error {
	results, err := s.push(name, push{user: author, commands: []refdb.Command{{Ref: ch.topic(), New: ch.Source}}, pack: whole(ch.objects...)})
	if results[ch.topic()] != "ok" {
		return errors.Join(err, fmt.Errorf("a push to %s was told %v", name, results))
	}
	return nil
}

// checkLandingService requires that a node without faults lands a change that needs git.
func (s *server) checkLandingService(name string) error {
	if err := s.protect(name, manifest.Rule{Refs: main}); err != nil {
		return err
	}
	seen, err := s.listRefs(name)
	if err != nil || seen.Refs[main] == object.None {
		return err
	}
	for slot := range 2 {
		if answer := s.land(name, "agent", s.cluster.newChange(seen.Refs[main], work{route: byCommit, slots: []int{slot}})); answer.err != nil {
			return fmt.Errorf("a landing in %s was told: %w", name, answer.err)
		}
	}
	return nil
}
