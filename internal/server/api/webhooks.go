package api

import (
	"net/http"

	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/wire"
)

func (h *Handler) addWebhook(c *call, name repo.Name) error {
	request, err := read[wire.AddWebhook](c)
	if err != nil {
		return err
	}
	s, err := h.node.Host.Open(c.request.Context(), name)
	if err != nil {
		return err
	}
	added, err := h.node.Webhooks.Add(c.request.Context(), s, request.URL, c.actor().User)
	if err != nil {
		return err
	}
	c.Header().Set("Cache-Control", "no-store")
	return reply(c, http.StatusCreated, added)
}

func (h *Handler) listWebhooks(c *call, name repo.Name) error {
	s, err := h.node.Host.Open(c.request.Context(), name)
	if err != nil {
		return err
	}
	listed, err := h.node.Webhooks.List(c.request.Context(), s.Repo)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, wire.Webhooks{Webhooks: listed})
}

func (h *Handler) removeWebhook(c *call, name repo.Name) error {
	s, err := h.node.Host.Open(c.request.Context(), name)
	if err != nil {
		return err
	}
	removed, err := h.node.Webhooks.Remove(c.request.Context(), s.Repo, c.request.PathValue("id"))
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, removed)
}
