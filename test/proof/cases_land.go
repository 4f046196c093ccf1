package proof

import (
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/proof/invariant"
)

// A run of landings must reach these cases.
const (
	landedByMerge     Case = "landings by a merge request"
	landedByPush      Case = "landings by a push to refs/land"
	landedByCommit    Case = "landings by a commit with rebase"
	mergeLanded       Case = "landings with the strategy merge"
	squashLanded      Case = "landings with the strategy squash"
	rebaseLanded      Case = "landings with the strategy rebase"
	ffLanded          Case = "landings with the strategy ff"
	landedThroughGit  Case = "landings whose text git merged"
	landedThroughHook Case = "landings through a hook"
	landedThroughGate Case = "landings through a gate"
	landedInBatch     Case = "landings redone on an earlier one of their batch"
	landedAfterLoss   Case = "landings redone after a lost swap"
	landedInDoubt     Case = "landings whose swap had an unknown outcome"
	landedUnknown     Case = "landings told unknown that were applied"
	droppedUnknown    Case = "landings told unknown that were not applied"
	repeatAnswered    Case = "repeats told the first result"
	repeatAtOnce      Case = "repeats beside the first request"
	repeatAfterRevert Case = "repeats after a revert"
	gateRefused       Case = "landings refused by a gate"
	conflictRefused   Case = "landings refused for a conflict"
	reserved          Case = "changes of reservations"
)

func landingCases(brief bool) []Case {
	cases := []Case{landedByPush, landedByCommit, droppedUnknown, repeatAnswered}
	if brief {
		return cases
	}
	return append(cases,
		landedByMerge, mergeLanded, squashLanded, rebaseLanded, ffLanded, landedThroughGit, landedThroughHook,
		landedThroughGate, landedInBatch, landedAfterLoss, landedInDoubt, landedUnknown, repeatAtOnce, repeatAfterRevert,
		gateRefused, conflictRefused, reserved, crashed, merged, repacked, restored, forked)
}

func (c *cluster) countLandingCases(op *call, ch *change, answer landed, p *invariant.Publication) {
	c.reachIf(repeatAnswered, answer.repeated)
	c.reachIf(gateRefused, answer.says(gateRefusal))
	c.reachIf(conflictRefused, answer.says(conflictRefusal))
	c.reachIf(droppedUnknown, answer.unknown && p == nil)
	if p == nil {
		return
	}
	_, wasInDoubt := c.inDoubt[op.id]
	c.Reached(Case("landings by a " + ch.route))
	c.reachIf(Case("landings with the strategy "+ch.strategy), ch.route != byCommit)
	c.reachIf(landedThroughGit, c.neededGit(ch, p.Updates[0].Old))
	c.reachIf(landedThroughGate, p.Gated)
	c.reachIf(landedInBatch, p.FollowsMove)
	c.reachIf(landedAfterLoss, c.inLostSwap[op.id])
	c.reachIf(landedInDoubt, wasInDoubt)
	c.reachIf(landedUnknown, answer.unknown)
}

// neededGit reports whether both a change and the branch that it landed on had changed the shared file.
func (c *cluster) neededGit(ch *change, tip object.ID) bool {
	base := ch.Before[sharedFile]
	ours := c.checker.Files(tip)[sharedFile]
	theirs := ch.After[sharedFile]
	return ours != base && theirs != base && ours != theirs
}
