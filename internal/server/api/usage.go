package api

import (
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/accounting"
	"github.com/refkeeper/refkeeper/internal/service/disclose"
)

func (h *Handler) listUsage(c *call) (result api.Usages, err error) {
	query := accounting.Query{Name: c.Query("name"), After: c.Query("after"), Limit: c.limit}
	switch by := c.Query("by"); strings.ToLower(strings.TrimSpace(by)) {
	case "", "repository", "repo":
	case "owner":
		query.ByOwner = true
	default:
		return result, fmt.Errorf("%w: by must be owner or repository, not %.40q", httpio.ErrBadRequest, by)
	}
	query.Recount, err = c.boolean("recount")
	if err != nil {
		return result, err
	}
	page, err := h.Accounting.Report(c.Ctx, c.Caller, query)
	if err != nil {
		return result, err
	}
	if err := h.Usage.Quotas.Refresh(c.Ctx); err != nil {
		result.Warning = "the quotas cannot be read, so those that are shown may be wrong or incomplete"
		if c.Caller.Admin {
			result.Warning = err.Error()
		}
	}
	result.Usage = describeEach(page.Rows, func(row usage.Row) api.Usage { return h.describeUsage(c, row) })
	result.Next = page.Next
	return result, nil
}

func (h *Handler) describeUsage(c *call, row usage.Row) api.Usage {
	described := api.Usage{
		Name: row.Name, Packs: row.Packs, LFS: row.LFS, History: row.History, Total: row.Total(),
		Shared: row.Shared, Deleted: row.Deleted, Estimated: row.Estimated,
	}
	if size, ok := h.Usage.Quotas.Of(strings.ToLower(row.Name)); ok {
		described.Quota = &size
	}
	if row.Err != nil {
		described.Error = disclose.ErrorIn(c.Trace, row.Name, row.Err).Error()
	}
	return described
}

func describeQuota(quota usage.Quota) api.Quota { return api.Quota{Name: quota.Name, Size: quota.Size} }

func (h *Handler) setQuota(c *call, request api.NewQuota) (api.Quota, error) {
	quota, used, err := h.Accounting.SetQuota(c.Ctx, request.Name, request.Size)
	described := describeQuota(quota)
	if used != nil {
		described.Used = *used
	}
	return described, err
}

func (h *Handler) listQuotas(c *call) (result api.Quotas, err error) {
	quotas, more, err := h.Usage.Quotas.List(c.Ctx, strings.ToLower(c.Query("after")), c.limit)
	result.Quotas = describeEach(quotas, describeQuota)
	if more {
		result.Next = quotas[len(quotas)-1].Name
	}
	return result, err
}

func (h *Handler) removeQuota(c *call) (api.Quota, error) {
	removed, err := h.Accounting.RemoveQuota(c.Ctx, c.Query("name"))
	return describeQuota(removed), err
}
