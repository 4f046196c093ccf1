package push

import (
	"cmp"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
)

// maxRecordedCommits is for how many commits of its pack a push records its user.
const maxRecordedCommits = 1000

// checkGate refuses a command whose commit lacks the checks or approvals that a rule requires. Those of a
// landing's source vouch for what the server makes of it. Commits that have no source can have none.
func (p *plan) checkGate(command int, rule manifest.Rule, annotations func() (annotation.Reader, error)) error {
	if !rule.HasGate() {
		return nil
	}
	recorded, err := annotations()
	if err != nil {
		return err
	}
	ref := p.commands[command].Ref
	if p.isLanding(command) && p.Landing.Source == object.None {
		return fault.Errorf(fault.Protected,
			"protected ref: %s takes only commits that have been checked or approved, by the rule for %s: make them on a new branch, and land that", ref, rule.Refs)
	}
	return gate.Judge(recorded, rule, ref, p.submitted(command), p.Actor.User)
}

// submitted returns the commit that a command brings to its ref, as the client knows it.
func (p *plan) submitted(command int) object.ID {
	if p.isLanding(command) {
		return p.Landing.Source
	}
	return cmp.Or(p.peeled[command], p.commands[command].New)
}

// recordPusher notes the push's user for its commits, since nobody may approve what they pushed.
func (p *plan) recordPusher(annotations *annotation.Edit, verdicts []error) {
	for i, command := range p.commands {
		switch {
		case verdicts[i] != nil || command.Old == command.New || command.New == object.None:
		case !p.isLanding(i):
			gate.RecordPusher(annotations, p.submitted(i), p.Actor.User)
		case p.Landing.Source == object.None: // The commits are the user's own work.
			gate.RecordPusher(annotations, command.New, p.Actor.User)
		}
	}
	if p.pack.Index == nil {
		return
	}
	recorded := 0
	for row := 0; row < p.pack.Index.Len() && recorded < maxRecordedCommits; row++ {
		if p.pack.Index.TypeAt(row) == object.Commit {
			gate.RecordPusher(annotations, p.pack.Index.IDAt(row), p.Actor.User)
			recorded++
		}
	}
}
