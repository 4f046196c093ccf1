package push

import (
	"context"
	"errors"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo/landing"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/quarantine"
)

// commands returns the commands of a new plan. The last stands for the landing, if there is one: it names the
// source until prepareLanding has turned it into the move of the branch.
func (p *push) commands() []protocol.Command {
	if p.landing == nil {
		return p.request.Commands
	}
	return append(slices.Clip(p.request.Commands), protocol.Command{Ref: p.landing.Target, New: p.landing.Source})
}

// prepareLanding works out the landing against the plan's base. A conflict refuses only the landing's command.
func (p *push) prepareLanding(ctx context.Context, checked *plan, objects quarantine.Union) error {
	last := len(checked.commands) - 1
	// Without a place in a lane, the work of git or of the hook would mostly be lost to other landings.
	hasLane := p.lane != nil || p.request.DryRun
	if p.request.HasProgram && !hasLane {
		return p.joinLane(nil)
	}
	input := landing.Input{Base: checked.base, Objects: objects, Slots: p.request.Pack.Git.Pushes, MayRunGit: hasLane}
	result, err := p.landing.Prepare(ctx, input)
	if needsGit, ok := errors.AsType[*landing.NeedsGit](err); ok {
		return p.joinLane(needsGit.Paths)
	}
	if err != nil && fault.CodeOf(err).IsRefusal() {
		checked.refusals[last] = err
		return nil
	}
	if err != nil {
		return err
	}
	checked.landed = result
	checked.commands[last] = moveOf(p.landing.Target, p.landing.PreparedTip(), result)
	checked.fastForward[last] = true
	if p.request.DryRun || !result.Moves() {
		return nil
	}
	changes := changeFinder{checked.base.Format, result, objectReader(ctx, objects)}
	if err := p.yieldToLanes(changes); err != nil {
		return err
	}
	return p.yieldToReservations(checked.base.Reservations, changes)
}

// moveOf returns the command that applies a landing's result to a branch that is at tip.
func moveOf(branch string, tip object.ID, result *landing.Result) protocol.Command {
	if !result.Moves() {
		return protocol.Command{Ref: branch, Old: tip, New: tip}
	}
	return protocol.Command{Ref: branch, Old: tip, New: result.New}
}

// landOn returns the plan with its landing worked out for a draft. It runs in the publisher.
func (p *push) landOn(ctx context.Context, draft *publish.Draft) (*plan, error) {
	if p.plan.landed == nil {
		return p.plan, nil
	}
	refs, err := draft.Refs(ctx)
	if err != nil {
		return nil, err
	}
	annotations, err := draft.Annotations(ctx)
	if err != nil {
		return nil, err
	}
	if p.landing.LandedMeanwhile(annotations) {
		return nil, p.loseRace()
	}
	current := *p.plan
	tip := refs.Get(p.landing.Target).ID
	if tip != p.landing.PreparedTip() {
		current.landed, err = p.redoLanding(ctx, draft, tip)
		if err != nil {
			return nil, err
		}
		current.commands = slices.Clone(current.commands)
		current.commands[len(current.commands)-1] = moveOf(p.landing.Target, tip, current.landed)
	}
	if !current.landed.Moves() {
		return &current, nil
	}
	return &current, p.yieldToReservations(draft.Reservations, p.changesIn(ctx, draft, current.landed))
}

// redoLanding works the landing out for a tip that it was not prepared for.
func (p *push) redoLanding(ctx context.Context, draft *publish.Draft, tip object.ID) (*landing.Result, error) {
	result, err := p.landing.Redo(ctx, tip, draft.Objects())
	switch {
	case errors.Is(err, landing.ErrOutdated):
		return nil, p.loseRace()
	case err != nil || !result.Moves():
		return result, err
	case p.request.HasProgram:
		return nil, p.loseRace() // The ids are no longer those that the hook accepted.
	}
	locked, err := p.changesIn(ctx, draft, result).among(p.plan.lockedPaths)
	if err == nil && len(locked) > 0 {
		err = p.loseRace() // Only the full check can tell whether the change is allowed.
	}
	return result, err
}
