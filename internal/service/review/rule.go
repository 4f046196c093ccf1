package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

// MaxApprovals is the most approvals that a rule may require.
const MaxApprovals = 100

// ParseRule reads a rule as a user types it. It sorts the lists, and drops repeats.
func ParseRule(typed manifest.Rule) (rule manifest.Rule, err error) {
	if rule.Refs, err = refname.ParsePattern(typed.Refs); err != nil {
		return rule, err
	}
	if rule.Allow, err = parseEntries(typed.Allow); err != nil {
		return rule, err
	}
	if rule.Approvers, err = parseEntries(typed.Approvers); err != nil {
		return rule, err
	}
	if rule.Checks, err = parseRequiredChecks(typed.Checks); err != nil {
		return rule, err
	}
	rule.Approvals = typed.Approvals
	if rule.Approvals < 0 || rule.Approvals > MaxApprovals {
		return rule, fault.Errorf(fault.BadRequest, "bad request: a rule may require 0 to %d approvals, not %d", MaxApprovals, rule.Approvals)
	}
	return rule, nil
}

func parseEntries(typed []string) (entries []string, _ error) {
	for _, text := range typed {
		entry, err := access.ParseRuleEntry(text)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	slices.Sort(entries)
	return slices.Compact(entries), nil
}

func parseRequiredChecks(typed []manifest.RequiredCheck) (checks []manifest.RequiredCheck, _ error) {
	for _, check := range typed {
		name, err := ParseCheckName(check.Name)
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(check.User) == "" {
			return nil, fault.Errorf(fault.BadRequest, `bad request: the check %s needs the user who must report it, or "*" for any writer`, name)
		}
		entry, err := access.ParseRuleEntry(check.User)
		if err != nil {
			return nil, err
		}
		checks = append(checks, manifest.RequiredCheck{Name: name, User: entry})
	}
	slices.SortFunc(checks, func(a, b manifest.RequiredCheck) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.User, b.User))
	})
	return slices.Compact(checks), nil
}
