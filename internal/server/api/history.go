package api

import (
	"fmt"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/repo/gate"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

func getLog(c *call) (result api.Log, err error) {
	query := repo.LogQuery{Ref: c.Query("ref"), Limit: c.limit}
	if query.Before, err = c.number("before", 0); err != nil {
		return result, err
	}
	page, err := c.view.Log(c.Ctx, query)
	return api.Log{
		Entries: describeEach(page.Entries, describeLogEntry), Next: page.Next, Horizon: page.Horizon, PublicSince: page.PublicSince,
	}, err
}

func describeLogEntry(e repo.LogEntry) api.LogEntry {
	described := api.LogEntry{
		Seq: e.Seq, Time: e.Time.UTC(), Action: string(e.Action),
		User: e.Actor.User, Credential: e.Actor.Credential, Address: e.Actor.Address, RequestID: e.Actor.Request,
		PushOptions: e.Options, Updates: describeUpdates(e.Updates), UpdatesOmitted: e.Omitted,
		Head: e.Head, Restored: e.Restored, Source: e.Source, Rule: describeRule(e.Rule),
		RenamedFrom: e.Renamed.From, RenamedTo: e.Renamed.To,
		Landing: api.Landing{Ref: e.Landing.Ref, Strategy: e.Landing.Strategy, Source: e.Landing.Source.String()},
	}
	by := gate.Reporter{User: e.Actor.User, NamedByPattern: e.NamedByPattern}
	if e.Action == manifest.ReportCheck {
		described.Check = describeCommitCheck(gate.Check{Check: e.Check, Reporter: by, Time: e.Time})
	}
	if e.Action == manifest.ReportReview {
		described.Review = describeReview(gate.Review{Review: e.Review, Reporter: by, Time: e.Time})
	}
	return described
}

func describeUpdates(updates []manifest.Update) []api.Update {
	return describeEach(updates, func(u manifest.Update) api.Update {
		return api.Update{Ref: u.Ref, Old: u.Old.String(), New: u.New.String()}
	})
}

func (h *Handler) restore(c *call, request api.Restore) (result api.Restored, err error) {
	if (request.Seq == 0) == request.Time.IsZero() {
		return result, fmt.Errorf(`%w: give either "seq", which counts from 1, or "time"`, httpio.ErrBadRequest)
	}
	done, err := h.Restorer.Restore(c.Ctx, c.name, repo.Restore{
		Seq: request.Seq, Time: request.Time, Ref: request.Ref, DryRun: request.DryRun, Actor: c.Caller.Actor,
	})
	return api.Restored{
		Seq: done.Seq, Restored: done.Restored, Updates: describeUpdates(done.Updates), Head: done.Head, DryRun: request.DryRun,
	}, err
}
