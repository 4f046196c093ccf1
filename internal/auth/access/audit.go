package access

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/store"
)

// recordGiving records a change that gives access, if it was or may have been made. It returns the change's own
// error, or else that of recording it.
func (c *Credentials) recordGiving(ctx context.Context, changed bool, err error, event auditlog.Event) error {
	if !changed || err != nil {
		return c.recordTaking(ctx, changed, err, event)
	}
	return c.Audit.Record(ctx, event)
}

// recordTaking is recordGiving for a change that takes access away, which no failure of the audit log may hold up.
func (c *Credentials) recordTaking(ctx context.Context, changed bool, err error, event auditlog.Event) error {
	if changed {
		event.OutcomeUnknown = errors.Is(err, store.ErrUnknown)
		c.Audit.TryRecord(ctx, event)
	}
	return err
}

// credentialEvent describes what a caller did to a token or a key, which kind says.
func credentialEvent(kind, verb string, by Caller, subject *Credential) auditlog.Event {
	event := auditlog.Event{
		Action: kind + "-" + verb, Actor: by.Actor, Target: kind + ":" + string(subject.ID), Repos: repoPatterns(subject.Grants),
		Details: map[string]string{"grants": describeGrants(subject.Grants), "rotated_from": string(subject.Rotation.From)},
	}
	if subject.User != "" { // The user of an unreadable token is unknown.
		event.Users = []string{subject.User}
	}
	if subject.FollowsUser() {
		event.Details["grants"] = "those of its user"
	}
	if !subject.Expires.IsZero() {
		event.Details["expires"] = subject.Expires.Format(time.RFC3339)
	}
	var mayIssue []string
	for _, pattern := range subject.MayIssue {
		mayIssue = append(mayIssue, pattern.Users)
	}
	event.Details["may_issue"] = strings.Join(mayIssue, ", ")
	return event
}

func repoPatterns(grants []Grant) (patterns []string) {
	for _, g := range grants {
		patterns = append(patterns, g.Repo)
	}
	return slices.Compact(slices.Sorted(slices.Values(patterns)))
}

func describeGrants(grants []Grant) string {
	described := make([]string, len(grants))
	for i, g := range grants {
		described[i] = g.String()
	}
	return strings.Join(described, ", ")
}
