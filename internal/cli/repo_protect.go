package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/git/refname"
)

func repoProtectCommand() *cobra.Command {
	var flags ruleFlags
	cmd := &cobra.Command{
		Use:   "protect OWNER/NAME [REFGLOB]",
		Short: "Protect refs from force pushes and deletion, require checks and approvals, or list the rules",
		Long: "Protect refs from force pushes and deletion, require checks and approvals, or list the rules.\n" +
			"A rule keeps its checks, approvals and approvers unless a flag changes them.",
		Example: "  refkeeper repo protect team/app main\n" +
			"  refkeeper repo protect team/app 'refs/tags/v*' --allow release-bot\n" +
			"  refkeeper repo protect team/app main --require-check test=ci --require-approvals 1 --approver 'lead-*'",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, refs []string) error {
			rule, err := flags.rule(cmd)
			switch {
			case err != nil:
				return err
			case len(refs) > 0:
				return protect(cmd, r, refs[0], rule)
			case rule.Allow != nil, rule.RequireChecks != nil, rule.RequireApprovals != nil, rule.Approvers != nil:
				return usageError(cmd)
			}
			rules, err := r.ListRules(cmd.Context(), r.name)
			return showRules(cmd, rules, err)
		}),
	}
	flags.addTo(cmd)
	return cmd
}

// ruleFlags are the flags that describe a rule.
type ruleFlags struct {
	allow, checks, approvers []string
	approvals                int
	noChecks, noApprovers    bool
}

func (f *ruleFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.allow, "allow", nil, "let only this `USER`, the members of team:NAME, or those matching a pattern such as 'dev*', update the refs; may be repeated, and replaces the rule's earlier list")
	flags.StringSliceVar(&f.checks, "require-check", nil, "require success of the check `NAME=USER`, as reported by that user, pattern or team:NAME; may be repeated, and replaces the rule's earlier list")
	flags.IntVar(&f.approvals, "require-approvals", 0, "require approvals from `N` users; 0 requires none")
	flags.StringSliceVar(&f.approvers, "approver", nil, "count only the reviews of this `USER`, pattern or team:NAME; may be repeated, and replaces the rule's earlier list")
	flags.BoolVar(&f.noChecks, "no-checks", false, "remove the rule's required checks")
	flags.BoolVar(&f.noApprovers, "no-approvers", false, "remove the rule's list of approvers, so that any writer may approve")
	cmd.MarkFlagsMutuallyExclusive("require-check", "no-checks")
	cmd.MarkFlagsMutuallyExclusive("approver", "no-approvers")
}

// rule returns the request without its pattern. A field that no flag sets is nil, so the server keeps it.
func (f *ruleFlags) rule(cmd *cobra.Command) (api.Rule, error) {
	rule := api.Rule{Allow: f.allow, Approvers: f.approvers}
	for _, typed := range f.checks {
		name, user, _ := strings.Cut(typed, "=")
		if strings.TrimSpace(user) == "" {
			return rule, fmt.Errorf("--require-check %s does not say who must report it: write %s=USER, or '%[2]s=*' to trust any writer", typed, name)
		}
		rule.RequireChecks = append(rule.RequireChecks, api.RequiredCheck{Name: name, User: user})
	}
	if cmd.Flags().Changed("require-approvals") {
		rule.RequireApprovals = &f.approvals
	}
	if f.noChecks {
		rule.RequireChecks = []api.RequiredCheck{}
	}
	if f.noApprovers {
		rule.Approvers = []string{}
	}
	return rule, nil
}

// protect sets a rule and shows all rules. It warns if the new rule drops an earlier list of who may push.
func protect(cmd *cobra.Command, r remoteRepo, typed string, rule api.Rule) error {
	pattern, err := refname.ParsePattern(typed)
	if err != nil {
		return err
	}
	before, err := r.ListRules(cmd.Context(), r.name)
	if err != nil {
		return err
	}
	rule.Ref = pattern
	after, err := r.Protect(cmd.Context(), r.name, rule)
	for _, old := range before.Rules {
		if err == nil && old.Ref == pattern && len(old.Allow) > 0 && len(rule.Allow) == 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "Any writer may now push to %s. To limit it as before, repeat this with --allow %s\n", pattern, strings.Join(old.Allow, ","))
		}
	}
	return showRules(cmd, after, err)
}

func repoUnprotectCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "unprotect OWNER/NAME REFGLOB",
		Short:   "Remove the rule that protects some refs",
		Example: "  refkeeper repo unprotect team/app main",
		RunE: onRepo(func(cmd *cobra.Command, r remoteRepo, refs []string) error {
			rules, err := r.Unprotect(cmd.Context(), r.name, api.UnprotectParams{Ref: refs[0]})
			return showRules(cmd, rules, err)
		}),
	}
}

// showRules has a column for the gates only if some rule has one.
func showRules(cmd *cobra.Command, rules api.Rules, err error) error {
	return showResult(cmd, rules.Rules, err, func(t *table) {
		anyGate := slices.ContainsFunc(rules.Rules, func(rule api.Rule) bool { return describeGate(rule) != "" })
		row := func(refs, pushers, gate string) {
			if anyGate {
				t.row(refs, pushers, gate)
			} else {
				t.row(refs, pushers)
			}
		}
		row("PROTECTED", "WHO MAY PUSH", "REQUIRES")
		for _, rule := range rules.Rules {
			row(rule.Ref, cmp.Or(strings.Join(rule.Allow, ", "), "any writer"), cmp.Or(describeGate(rule), "-"))
		}
	})
}

func describeGate(rule api.Rule) string {
	var parts []string
	for _, check := range rule.RequireChecks {
		parts = append(parts, "check "+check.Name+" by "+check.User)
	}
	approvers := cmp.Or(strings.Join(rule.Approvers, " or "), "any writer")
	switch {
	case rule.RequireApprovals != nil:
		parts = append(parts, units.Count(*rule.RequireApprovals, "approval")+" from "+approvers)
	case len(rule.Approvers) > 0:
		parts = append(parts, "no rejection from "+approvers)
	}
	return strings.Join(parts, ", ")
}
