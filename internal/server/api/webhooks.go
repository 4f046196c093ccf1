package api

import (
	"net/http"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/service/webhook"
)

func describeWebhook(w webhook.Webhook) api.Webhook { return api.Webhook(w) }

func (h *Handler) addWebhook(c *call, request api.AddWebhook) (result api.Webhook, err error) {
	s, err := h.Repos.Open(c.Ctx, c.name)
	if err != nil {
		return result, err
	}
	added, err := h.Webhooks.Add(c.Ctx, s, request.URL, webhook.AuthorOf(c.Caller))
	if err != nil {
		return result, err
	}
	c.Header().Set("Cache-Control", "no-store")
	c.status = http.StatusCreated
	return describeWebhook(added), nil
}

func (h *Handler) listWebhooks(c *call) (result api.Webhooks, err error) {
	s, err := h.Repos.Open(c.Ctx, c.name)
	if err != nil {
		return result, err
	}
	listed, err := h.Webhooks.List(c.Ctx, s.Repo)
	return api.Webhooks{Webhooks: describeEach(listed, describeWebhook)}, err
}

func (h *Handler) removeWebhook(c *call) (result api.Webhook, err error) {
	s, err := h.Repos.Open(c.Ctx, c.name)
	if err != nil {
		return result, err
	}
	removed, err := h.Webhooks.Remove(c.Ctx, s.Repo, c.Request.PathValue("id"))
	return describeWebhook(removed), err
}

// remainingWebhooks describes the result of webhook.Service.Remaining.
func (h *Handler) remainingWebhooks(c *call, revoked *access.Credential) (remaining []api.AddedWebhook, incomplete string) {
	found, incomplete := h.Webhooks.Remaining(c.Ctx, c.Caller, revoked)
	return describeEach(found, func(a webhook.Authorship) api.AddedWebhook { return api.AddedWebhook(a) }), incomplete
}
