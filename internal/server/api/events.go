package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/share"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/repo/snapshot"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/events"
)

const (
	// defaultWait is shorter than the default idle timeouts of common proxies.
	defaultWait = 25 * time.Second
	maxWait     = time.Minute
	// recheckInterval is how often a long poll checks that its token and its access are still valid.
	recheckInterval = time.Second
)

func (h *Handler) listEvents(c *call) (result api.Events, err error) {
	wait, err := c.waitParameter()
	if err != nil {
		return result, err
	}
	after, err := c.eventCursor()
	if err != nil {
		return result, err
	}
	page, err := h.awaitEvents(c, after, c.Trace.Began.Add(wait))
	if err != nil {
		return result, err
	}
	result = api.Events{Events: make([]api.RepoEvent, 0, len(page.Events)), Next: page.Next.String(), More: page.More}
	for _, e := range page.Events {
		shown, err := c.view.Redact(c.Ctx, &e.LogEntry)
		if err != nil {
			return result, err
		}
		if shown {
			result.Events = append(result.Events, describeEvent(e))
		}
	}
	c.Header().Set("Cache-Control", "no-store")
	return result, nil
}

// EncodeEvent returns an event's JSON, which is also the body of a webhook's request.
func EncodeEvent(e events.Event) ([]byte, error) { return json.Marshal(describeEvent(e)) }

func describeEvent(e events.Event) api.RepoEvent {
	described := api.RepoEvent{
		ID: e.ID, Type: string(e.Action), Timestamp: e.Time.UTC(),
		Repository: e.Name, RepositoryID: e.Repo.String(), Seq: e.Seq, Digest: e.After.Digest.String(),
	}
	if e.Missed != nil {
		described.Type = "gap"
		described.Gap = new(api.Gap(*e.Missed))
	} else {
		described.Data = new(describeLogEntry(e.LogEntry))
	}
	return described
}

// eventCursor parses "after". Without it, the events begin with the first change that the caller may see.
func (c *call) eventCursor() (cursor events.Cursor, err error) {
	after := strings.TrimSpace(c.Query("after"))
	switch {
	case after == "", after == "0" && c.view.Horizon == 1:
		first, err := c.view.FirstChange(c.Ctx, c.view.Horizon)
		return events.Cursor{Seq: first - 1}, err
	case after == "now":
		return events.After(c.view.Link), nil
	}
	err = cursor.UnmarshalText([]byte(after))
	return cursor, err
}

// waitParameter parses "wait", which is a duration or a number of seconds.
func (c *call) waitParameter() (time.Duration, error) {
	text := c.Query("wait")
	wait := units.Duration(defaultWait)
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	if text != "" {
		if err := wait.Set(text); err != nil {
			return 0, fmt.Errorf("%w: wait must be a duration such as 30s, or 0", httpio.ErrBadRequest)
		}
	}
	return min(time.Duration(wait), maxWait), nil
}

func (h *Handler) readEvents(c *call, view *access.View, after events.Cursor) (events.Page, error) {
	next := after.Seq + 1
	first, err := view.FirstChange(c.Ctx, next)
	if err != nil {
		return events.Page{}, err
	}
	if first > next {
		return events.Page{}, fmt.Errorf("change %d is %w that you may read: without a grant the history starts at change %d, when the repository became public", next, snapshot.ErrNotRetained, first)
	}
	return h.Events.Read(c.Ctx, view.Snapshot, after, c.limit)
}

// awaitEvents returns the events after a cursor, and waits until the deadline if there are none. After each
// wait it checks the caller's token and access again, since either may have ended since the request began.
// It leaves c.view at the state that the events were read from.
func (h *Handler) awaitEvents(c *call, after events.Cursor, deadline time.Time) (events.Page, error) {
	shouldWait := func(p events.Page) bool { return len(p.Events) == 0 && !p.More && time.Now().Before(deadline) }
	view := c.view
	page, err := h.readEvents(c, view, after)
	if err != nil || !shouldWait(page) {
		return page, err
	}
	waiter, err := h.Events.Watch(view.Snapshot, share.CallerOf(c.Ctx))
	if err != nil {
		return page, err
	}
	defer waiter.Close()
	for shouldWait(page) {
		later, err := waiter.Wait(c.Ctx, view.Snapshot, min(recheckInterval, time.Until(deadline)))
		if errors.Is(err, events.ErrClosed) {
			break // The client gets an empty page, and its next poll goes to another node.
		}
		if err != nil {
			return page, err
		}
		if view, err = view.Advance(later); err != nil {
			return page, err
		}
		c.view = view
		caller, err := h.Authenticate(c.Request)
		if err != nil {
			return page, err
		}
		if !view.Stranger() && !caller.Has(access.Read, view.CurrentName()) {
			// The grant was taken away. If the repository is public, the client gets an empty page and polls again.
			_, err := caller.Open(c.Ctx, h.Repos, view.CurrentName())
			return page, err
		}
		if page, err = h.readEvents(c, view, page.Next); err != nil {
			return page, err
		}
	}
	return page, nil
}
