package push

import (
	"errors"
	"fmt"
	"slices"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/format/reftable"
)

var (
	// ErrAtomic means that a command was refused because another one was.
	ErrAtomic = errors.New("atomic push failed: another ref of this push was refused")

	errPrunesHead = fault.New(fault.Conflict, "it is the default branch")
)

// apply runs the commands on refs, and returns a verdict for each. Only the updates say whether
// there is anything to publish: a command can be accepted and change nothing. head is the default branch.
func (p *plan) apply(refs *reftable.Edit, head string) (verdicts []error, updates []manifest.Update) {
	verdicts = slices.Clone(p.refusals)
	var undo []object.Ref
	// As in Git, deletions run first and make room for the other commands, unless the push is
	// atomic.
	for _, runDeletions := range []bool{!p.Atomic, p.Atomic} {
		for i, command := range p.commands {
			isDeletion := command.New == object.None
			if verdicts[i] != nil || isDeletion != runDeletions {
				continue
			}
			current := refs.Get(command.Ref)
			verdicts[i] = checkOldValue(refs, current, command)
			if isDeletion && command.Ref == head && repo.IsPrune(p.Options) {
				verdicts[i] = errPrunesHead // It may have become the default since the refs were selected.
			}
			if verdicts[i] == nil && command.New != command.Old {
				refs.Set(object.Ref{Name: command.Ref, ID: command.New, Peeled: p.peeled[i]})
				undo = append(undo, current)
				updates = append(updates, manifest.Update(command))
			}
		}
	}
	if !p.Atomic || !anyRefused(verdicts) {
		return verdicts, updates
	}
	for _, ref := range undo {
		refs.Set(ref)
	}
	for i := range verdicts {
		if verdicts[i] == nil {
			verdicts[i] = ErrAtomic
		}
	}
	return verdicts, nil
}

// checkOldValue refuses a command whose ref is not where the client expects, or cannot be created.
func checkOldValue(refs *reftable.Edit, current object.Ref, command protocol.Command) error {
	switch {
	case current.ID != command.Old && current.ID == object.None:
		return fmt.Errorf("%w: the ref does not exist: fetch first", repo.ErrStale)
	case current.ID != command.Old:
		return fmt.Errorf("%w: the ref is at %s: fetch first", repo.ErrStale, current.ID)
	case current.ID == object.None && command.New != object.None:
		return refs.CheckNameConflict(command.Ref)
	}
	return nil
}
