package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/review"
)

// maxApprovals is the most approvals that a rule may require.
const maxApprovals = 100

func (h *Handler) setVisibility(c *call, request api.Visibility) (result api.Repository, err error) {
	visibility := strings.ToLower(strings.TrimSpace(request.Visibility))
	if visibility != api.Public && visibility != api.Private {
		return result, fmt.Errorf("%w: visibility is public or private, not %.40q", httpio.ErrBadRequest, request.Visibility)
	}
	h.startProgress(c)
	return describeRepositoryOrFail(h.Settings.SetPublic(c.Ctx, c.name, visibility == api.Public, c.Caller.Actor))
}

func describeRule(rule manifest.Rule) api.Rule {
	described := api.Rule{Ref: rule.Refs, Allow: rule.Allow, Approvers: rule.Approvers}
	for _, check := range rule.Checks {
		described.RequireChecks = append(described.RequireChecks, api.RequiredCheck(check))
	}
	if rule.Approvals > 0 {
		described.RequireApprovals = &rule.Approvals
	}
	return described
}

// describeRules describes the rules of the snapshot that a call returned, or passes on its error.
func describeRules(s *snapshot.Snapshot, err error) (api.Rules, error) {
	if err != nil {
		return api.Rules{}, err
	}
	return api.Rules{Rules: describeEach(s.Rules, describeRule)}, nil
}

func listRules(c *call) (api.Rules, error) { return describeRules(c.view.Snapshot, nil) }

func (h *Handler) protect(c *call, request api.Rule) (result api.Rules, err error) {
	refs, err := refname.ParsePattern(request.Ref)
	if err != nil {
		return result, err
	}
	rule := manifest.Rule{Refs: refs}
	if rule.Allow, err = parseUsers(request.Allow); err != nil {
		return result, err
	}
	if rule.Approvers, err = parseUsers(request.Approvers); err != nil {
		return result, err
	}
	if rule.Checks, err = parseRequiredChecks(request.RequireChecks); err != nil {
		return result, err
	}
	if request.RequireApprovals != nil {
		rule.Approvals = *request.RequireApprovals
	}
	if rule.Approvals < 0 || rule.Approvals > maxApprovals {
		return result, fmt.Errorf("%w: a rule may require 0 to %d approvals, not %d", httpio.ErrBadRequest, maxApprovals, rule.Approvals)
	}
	return describeRules(h.Settings.Protect(c.Ctx, c.name, rule, c.Caller.Actor, omittedFields(request)...))
}

// omittedFields lists the fields of the gate that a request leaves out, as opposed to setting them to nothing.
func omittedFields(request api.Rule) (omitted []repo.GateField) {
	if request.RequireChecks == nil {
		omitted = append(omitted, repo.GateChecks)
	}
	if request.RequireApprovals == nil {
		omitted = append(omitted, repo.GateApprovals)
	}
	if request.Approvers == nil {
		omitted = append(omitted, repo.GateApprovers)
	}
	return omitted
}

// parseUsers returns users, or patterns of users, in order and without repeats.
func parseUsers(typed []string) (users []string, _ error) {
	for _, user := range typed {
		user = strings.TrimSpace(user)
		if err := access.CheckUser(user); err != nil {
			return nil, err
		}
		users = append(users, user)
	}
	slices.Sort(users)
	return slices.Compact(users), nil
}

// parseRequiredChecks returns the checks in order and without repeats.
func parseRequiredChecks(typed []api.RequiredCheck) (checks []manifest.RequiredCheck, _ error) {
	for _, check := range typed {
		name, err := review.ParseCheckName(check.Name)
		if err != nil {
			return nil, err
		}
		user := strings.TrimSpace(check.User)
		if user == "" {
			return nil, fmt.Errorf(`%w: the check %s needs the user who must report it, or "*" for any writer`, httpio.ErrBadRequest, name)
		}
		if err := access.CheckUser(user); err != nil {
			return nil, err
		}
		checks = append(checks, manifest.RequiredCheck{Name: name, User: user})
	}
	slices.SortFunc(checks, func(a, b manifest.RequiredCheck) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.User, b.User))
	})
	return slices.Compact(checks), nil
}

func (h *Handler) unprotect(c *call) (result api.Rules, err error) {
	refs, err := refname.ParsePattern(c.Query("ref"))
	if err != nil {
		return result, err
	}
	return describeRules(h.Settings.Unprotect(c.Ctx, c.name, refs, c.Caller.Actor))
}
