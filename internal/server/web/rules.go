package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/review"
)

type rulesPage struct {
	section
	Rules []ruleRow
	// Editing is the pattern of the rule that the form changes. It is empty if the form adds one.
	Editing        string
	Action, Cancel string
	MaxApprovals   int
}

type ruleRow struct {
	manifest.Rule
	Edit   string
	Remove confirmation
}

// showRules fills the form with the rule that the parameter "edit" names, if any. A pattern travels in
// an address, because a field cannot hold one that is not UTF-8.
func showRules(v *visit, f form) error {
	address := v.repo.Home + rulesPath
	page := rulesPage{Editing: v.Query("edit"), Action: withQuery(address, "edit", v.Query("edit")), Cancel: address, MaxApprovals: review.MaxApprovals}
	if page.Editing != "" && f.Values == nil {
		rule, found := v.repo.rule(page.Editing)
		if !found {
			return fault.Errorf(fault.NotFound, "no such rule: %s has none with the pattern %.200q", v.repo.Name, page.Editing)
		}
		f.Values = ruleFields(rule)
	}
	page.section = v.settingsSection("Rules", f)
	for _, rule := range v.repo.Rules {
		remove := confirmation{Button: "Remove", Question: "This rule will no longer protect " + rule.Refs + ".", Action: withQuery(address+"/remove", "ref", rule.Refs)}
		page.Rules = append(page.Rules, ruleRow{rule, withQuery(address, "edit", rule.Refs), remove})
	}
	return showForm(v, f, "rules", "Rules", page)
}

// rule returns the rule that has exactly this pattern.
func (r *repository) rule(refs string) (_ manifest.Rule, found bool) {
	i := slices.IndexFunc(r.Rules, func(rule manifest.Rule) bool { return rule.Refs == refs })
	if i < 0 {
		return manifest.Rule{}, false
	}
	return r.Rules[i], true
}

// ruleFields is the inverse of readRule.
func ruleFields(rule manifest.Rule) url.Values {
	var checks []string
	for _, check := range rule.Checks {
		checks = append(checks, check.Name+"="+check.User)
	}
	return url.Values{
		"allow": {strings.Join(rule.Allow, ", ")}, "checks": {strings.Join(checks, "\n")},
		"approvals": {strconv.Itoa(rule.Approvals)}, "approvers": {strings.Join(rule.Approvers, ", ")},
	}
}

func readRule(refs string, typed url.Values) (manifest.Rule, error) {
	rule := manifest.Rule{Refs: refs, Allow: splitList(typed.Get("allow")), Approvers: splitList(typed.Get("approvers")), Checks: splitChecks(typed.Get("checks"))}
	approvals := strings.TrimSpace(typed.Get("approvals"))
	var err error
	if rule.Approvals, err = strconv.Atoi(cmp.Or(approvals, "0")); err != nil {
		return rule, fmt.Errorf("%w: the approvals must be a whole number, not %.40q", httpio.ErrBadRequest, approvals)
	}
	return review.ParseRule(rule)
}

// splitChecks reads pairs NAME=USER that line breaks or commas separate. A check's name may have commas, and a user's may not.
func splitChecks(typed string) (checks []manifest.RequiredCheck) {
	for rest := range strings.Lines(typed) {
		for strings.TrimSpace(rest) != "" {
			var check manifest.RequiredCheck
			check.Name, rest, _ = strings.Cut(rest, "=")
			check.User, rest, _ = strings.Cut(rest, ",")
			checks = append(checks, check)
		}
	}
	return checks
}

func (h *Handler) saveRule(v *visit, typed url.Values) error {
	rule, err := readRule(cmp.Or(v.Query("edit"), typed.Get("ref")), typed)
	if err != nil {
		return err
	}
	// The form sets every field, so it would silently drop requirements that the user has not seen.
	if _, found := v.repo.rule(rule.Refs); found && v.Query("edit") == "" {
		return fault.Errorf(fault.Exists, "there is a rule for %s already: edit that one", rule.Refs)
	}
	if _, err := h.Settings.Protect(v.Ctx, v.name, rule, v.Caller.Actor); err != nil {
		return err
	}
	return v.seeOther(v.repo.Home + rulesPath)
}

func (h *Handler) removeRule(v *visit, _ url.Values) error {
	if _, err := h.Settings.Unprotect(v.Ctx, v.name, v.Query("ref"), v.Caller.Actor); err != nil {
		return err
	}
	return v.seeOther(v.repo.Home + rulesPath)
}
