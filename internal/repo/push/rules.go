package push

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/glob"
	"github.com/refkeeper/refkeeper/internal/git/ancestry"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/format/annotation"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
	"github.com/refkeeper/refkeeper/internal/repo/quarantine"
)

// findFastForwards finds out which updates of protected refs are fast-forwards. That can take long,
// so it is not done in the publisher.
func (p *plan) findFastForwards(ctx context.Context, rules []manifest.Rule, objects quarantine.Union) (err error) {
	read := objectReader(ctx, objects)
	p.fastForward = map[int]bool{}
	for i, command := range p.commands {
		if p.isLanding(i) || !slices.ContainsFunc(rules, func(rule manifest.Rule) bool { return glob.Match(rule.Refs, command.Ref) }) {
			continue
		}
		p.fastForward[i] = false // An entry says that the update was examined.
		// As in Git, any move of a tag is forced.
		if strings.HasPrefix(command.Ref, refname.Tags) {
			continue
		}
		commits, err := areCommits(ctx, objects, command.Old, command.New)
		if commits {
			p.fastForward[i], err = ancestry.Reaches(p.Format, read, command.New, command.Old)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// objectReader returns a function that reads objects, and fails once ctx has ended.
func objectReader(ctx context.Context, objects quarantine.Union) func(object.ID) (object.Object, error) {
	return func(id object.ID) (object.Object, error) {
		o, _, err := objects.Read(ctx, id, math.MaxInt32)
		return o, errors.Join(err, ctx.Err())
	}
}

// areCommits reports whether each id names a commit.
func areCommits(ctx context.Context, objects quarantine.Union, ids ...object.ID) (bool, error) {
	for _, id := range ids {
		if t, _, err := objects.Type(ctx, id); err != nil || t != object.Commit {
			return false, err
		}
	}
	return true, nil
}

// checkRules refuses the whole push if any command breaks a rule. It runs again in the publisher,
// because the rules, checks and reviews that count are those of the manifest that the push is published on.
// annotations may be nil if every command deletes.
func (p *plan) checkRules(rules []manifest.Rule, annotations func() (annotation.Reader, error)) error {
	for _, rule := range rules {
		for i, command := range p.commands {
			if command.Old == command.New || p.refusals[i] != nil || !glob.Match(rule.Refs, command.Ref) {
				continue
			}
			if err := p.checkRule(i, command, rule); err != nil {
				return err
			}
			if err := p.checkGate(i, rule, annotations); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *plan) checkRule(i int, command protocol.Command, rule manifest.Rule) error {
	var problem string
	forward, examined := p.fastForward[i]
	switch {
	case !gate.Allows(rule, p.UserPattern, p.Teams):
		problem = "may be changed only by " + strings.Join(rule.Allow, ", ") + gate.ExplainWildcard(rule, p.Actor.User, p.UserPattern)
	case command.New == object.None:
		problem = "may not be deleted"
	case command.Old == object.None || forward:
		return nil
	case !examined:
		// The ref was protected since the push was checked.
		return startOver(checkRequest, "the repository's rules keep changing: push again")
	default:
		problem = "may not be force-pushed (non-fast-forward)"
	}
	return fault.Errorf(fault.Protected, "protected ref: %s %s, by the rule for %s", command.Ref, problem, rule.Refs)
}
