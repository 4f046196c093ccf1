package repo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/publish"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
)

// maxRulesSize bounds the text of a repository's rules, which every manifest repeats.
const maxRulesSize = 16 << 10

// Settings changes a repository's default branch, its visibility and its rules.
type Settings struct {
	Repos *Directory
	// BeforeProtect, if set, is given each rule before it is published.
	BeforeProtect func(context.Context, []manifest.Rule) error
}

// SetDefaultBranch points HEAD at a branch, which must exist.
func (s *Settings) SetDefaultBranch(ctx context.Context, name Name, branch string, actor manifest.Actor) (*snapshot.Snapshot, error) {
	head := refname.Branch(branch)
	return s.Repos.change(ctx, name, func(ctx context.Context, draft *publish.Draft) error {
		refs, err := draft.Refs(ctx)
		switch {
		case err != nil:
			return err
		case refs.Get(head).ID == object.None:
			return fmt.Errorf("%w: %s has no branch %.200q: push it first", ErrNoSuchRef, draft.Name, branch)
		case draft.Head != head:
			draft.Commit(manifest.Transaction{Action: manifest.DefaultBranch, Actor: actor, Head: head})
		}
		return nil
	})
}

// SetPublic makes a repository public or private. Anyone may read what the refs of a public
// repository reach.
func (s *Settings) SetPublic(ctx context.Context, name Name, public bool, actor manifest.Actor) (*snapshot.Snapshot, error) {
	action := manifest.MakePrivate
	if public {
		action = manifest.MakePublic
	}
	return s.Repos.change(ctx, name, func(_ context.Context, draft *publish.Draft) error {
		if draft.Public != public {
			draft.Public = public
			draft.Commit(manifest.Transaction{Action: action, Actor: actor})
		}
		return nil
	})
}

// GateField is one of the fields of a rule's gate.
type GateField int

// The fields of a gate.
const (
	GateChecks GateField = iota
	GateApprovals
	GateApprovers
)

// Protect adds a rule, or replaces the rule that has the same pattern. The fields in keep stay as the
// replaced rule has them.
func (s *Settings) Protect(ctx context.Context, name Name, wanted manifest.Rule, actor manifest.Actor, keep ...GateField) (*snapshot.Snapshot, error) {
	if wanted.HasGate() {
		if err := s.Repos.RequireVersion2(ctx, "a rule about checks or reviews"); err != nil {
			return nil, err
		}
	}
	if wanted.NamesTeam() {
		if err := s.Repos.RequireVersion2(ctx, "a rule that names a team"); err != nil {
			return nil, err
		}
	}
	if s.BeforeProtect != nil {
		if err := s.BeforeProtect(ctx, []manifest.Rule{wanted}); err != nil {
			return nil, err
		}
	}
	return s.Repos.change(ctx, name, func(_ context.Context, draft *publish.Draft) error {
		rules := slices.Clone(draft.Rules)
		i, found := findRule(rules, wanted.Refs)
		if !found {
			rules = slices.Insert(rules, i, manifest.Rule{})
		}
		rule := keepFields(wanted, rules[i], keep)
		if sameRule(rule, rules[i]) {
			return nil
		}
		rules[i] = rule
		if len(fmt.Sprint(rules)) > maxRulesSize {
			return fault.Errorf(fault.Conflict, "refused: a repository's rules may take %d KiB in all: use fewer patterns", maxRulesSize>>10)
		}
		draft.Rules = rules
		draft.Commit(manifest.Transaction{Action: manifest.Protect, Actor: actor, Rule: rule})
		return nil
	})
}

// keepFields returns rule with some fields taken from old.
func keepFields(rule, old manifest.Rule, keep []GateField) manifest.Rule {
	for _, field := range keep {
		switch field {
		case GateChecks:
			rule.Checks = old.Checks
		case GateApprovals:
			rule.Approvals = old.Approvals
		case GateApprovers:
			rule.Approvers = old.Approvers
		}
	}
	return rule
}

func sameRule(a, b manifest.Rule) bool {
	return a.Refs == b.Refs && slices.Equal(a.Allow, b.Allow) &&
		slices.Equal(a.Checks, b.Checks) && a.Approvals == b.Approvals && slices.Equal(a.Approvers, b.Approvers)
}

// Unprotect removes the rule that has exactly this pattern.
func (s *Settings) Unprotect(ctx context.Context, name Name, refs string, actor manifest.Actor) (*snapshot.Snapshot, error) {
	return s.Repos.change(ctx, name, func(_ context.Context, draft *publish.Draft) error {
		i, found := findRule(draft.Rules, refs)
		if !found {
			return fault.Errorf(fault.NotFound, "no such rule: %s has none with the pattern %s", draft.Name, refs)
		}
		removed := draft.Rules[i]
		draft.Rules = slices.Concat(draft.Rules[:i], draft.Rules[i+1:])
		draft.Commit(manifest.Transaction{Action: manifest.Unprotect, Actor: actor, Rule: removed})
		return nil
	})
}

func findRule(rules []manifest.Rule, refs string) (int, bool) {
	return slices.BinarySearchFunc(rules, refs, func(rule manifest.Rule, refs string) int { return strings.Compare(rule.Refs, refs) })
}
