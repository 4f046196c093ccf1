package api

import (
	"fmt"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

func (h *Handler) listAudit(c *call) (result api.Audit, err error) {
	query, err := c.auditQuery()
	if err != nil {
		return result, err
	}
	if err := h.Repos.RequireVersion2(c.Ctx, "the audit log"); err != nil {
		return result, err
	}
	page, err := h.Audit.Read(c.Ctx, query)
	return api.Audit{Entries: describeEach(page.Entries, describeAuditEntry), Next: page.Next, Damaged: page.Damaged}, err
}

func (c *call) auditQuery() (query auditlog.Query, err error) {
	query = auditlog.Query{After: c.Query("after"), Limit: c.limit}
	query.User = strings.TrimPrefix(strings.TrimSpace(c.Query("user")), "user:")
	if strings.Contains(query.User, "*") || strings.HasPrefix(query.User, "team:") {
		return query, fmt.Errorf("%w: user must be one user's name, not %.80q", httpio.ErrBadRequest, query.User)
	}
	if text := c.Query("repo"); text != "" {
		if query.Repo, err = repo.ParsePattern(text); err != nil {
			return query, err
		}
	}
	if text := c.Query("since"); text != "" {
		since, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")) // A zone's unescaped plus sign arrives as a space.
		if err != nil {
			return query, fmt.Errorf("%w: since must be a time such as 2026-03-01T14:30:00Z, not %.40q", httpio.ErrBadRequest, text)
		}
		query.Since = manifest.At(since)
	}
	return query, nil
}

func describeAuditEntry(e auditlog.Entry) api.AuditEntry {
	actor := e.Actor()
	described := api.AuditEntry{
		Time: e.Time.UTC(), User: actor.User, Credential: actor.Credential, Address: actor.Address, RequestID: actor.Request,
	}
	if change := e.Change; change != nil {
		described.Action = string(change.Transaction.Action)
		described.Repository = change.Name
		described.RepositoryID = change.Repo.String()
		described.Change = describeLogEntry(repo.LogEntry{Seq: change.Seq, Time: e.Time, Transaction: change.Transaction, Omitted: change.Omitted})
		return described
	}
	described.Action = e.Event.Action
	described.Target = e.Event.Target
	described.Users = e.Event.Users
	described.Repositories = e.Event.Repos
	described.Details = e.Event.Details
	described.OutcomeUnknown = e.Event.OutcomeUnknown
	return described
}
