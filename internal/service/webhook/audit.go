package webhook

import (
	"context"
	"net/url"

	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
)

// These are the actions of webhooks in the audit log.
const (
	actionAdd    = "webhook-add"
	actionRemove = "webhook-remove"
)

// auditEvent has only the scheme and the host of the webhook's URL, since any other part may be a secret.
func auditEvent(action, repository string, hook Webhook) auditlog.Event {
	event := auditlog.Event{Action: action, Target: "webhook:" + hook.ID, Repos: []string{repository}}
	if address, err := url.Parse(hook.URL); err == nil && address.Host != "" {
		event.Details = map[string]string{"receiver": address.Scheme + "://" + address.Host}
	}
	return event
}

// recordRemoval names the repository by its id, if its manifest cannot be read.
func (s *Service) recordRemoval(ctx context.Context, e entry, removed Webhook) {
	name := e.Repo.String()
	if known, err := s.registry.Repo(e.Repo).Known(ctx); err == nil {
		name = known.Name
	}
	s.Audit.TryRecord(ctx, auditEvent(actionRemove, name, removed))
}
