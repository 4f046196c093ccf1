package api

import (
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/refname"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/review"
)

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
	typed := manifest.Rule{Refs: request.Ref, Allow: request.Allow, Approvers: request.Approvers}
	for _, check := range request.RequireChecks {
		typed.Checks = append(typed.Checks, manifest.RequiredCheck(check))
	}
	if request.RequireApprovals != nil {
		typed.Approvals = *request.RequireApprovals
	}
	rule, err := review.ParseRule(typed)
	if err != nil {
		return result, err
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

func (h *Handler) unprotect(c *call) (result api.Rules, err error) {
	refs, err := refname.ParsePattern(c.Query("ref"))
	if err != nil {
		return result, err
	}
	return describeRules(h.Settings.Unprotect(c.Ctx, c.name, refs, c.Caller.Actor))
}
