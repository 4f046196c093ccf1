package web

import (
	"net/url"
	"time"

	"github.com/refkeeper/refkeeper/internal/service/webhook"
)

type webhooksPage struct {
	section
	Webhooks []webhookRow
	Action   string
}

type webhookRow struct {
	webhook.Webhook
	// Changes is Behind, and Lag is LagSeconds, in the types that the template prints.
	Changes int
	Lag     time.Duration
	Remove  confirmation
}

func (h *Handler) showWebhooks(v *visit, f form) error {
	listed, err := h.Webhooks.List(v.Ctx, v.repo.Repo)
	if err != nil {
		return err
	}
	page := webhooksPage{section: v.settingsSection("Webhooks", f), Action: v.repo.Home + webhooksPath}
	for _, w := range listed {
		remove := confirmation{
			Button: "Remove", Action: withQuery(page.Action+"/remove", "id", w.ID),
			Question: "No more events are sent to this address, not even those that are waiting.",
		}
		page.Webhooks = append(page.Webhooks, webhookRow{w, int(w.Behind), time.Duration(w.LagSeconds) * time.Second, remove})
	}
	return showForm(v, f, "webhooks", "Webhooks", page)
}

func (h *Handler) addWebhook(v *visit, typed url.Values) error {
	added, err := h.Webhooks.Add(v.Ctx, v.repo.Snapshot, typed.Get("url"), webhook.AuthorOf(v.Caller))
	if err != nil {
		return err
	}
	return v.showSecret(secretPage{
		Title: "The webhook's secret", Secret: added.Secret, Back: v.repo.Home + webhooksPath,
		Explanation: "Every later event is sent to " + added.URL + ". The receiver checks each signature with this secret.",
	})
}

func (h *Handler) removeWebhook(v *visit, _ url.Values) error {
	if _, err := h.Webhooks.Remove(v.Ctx, v.repo.Repo, v.Query("id")); err != nil {
		return err
	}
	return v.seeOther(v.repo.Home + webhooksPath)
}
