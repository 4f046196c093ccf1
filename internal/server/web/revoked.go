package web

import "github.com/refkeeper/refkeeper/internal/auth/access"

// revokedPage lists what outlasts a revoked credential.
type revokedPage struct {
	// Successors are the tokens that came from it by rotation.
	Successors        []access.ID
	SuccessorsUnknown bool
	// Webhooks are those that it added. Incomplete says why some may be missing.
	Webhooks         []remainingWebhook
	Incomplete, Back string
}

type remainingWebhook struct {
	Repository link
	URL        string
}

// showRevoked adds the webhooks to the page. If there is nothing to tell, it goes back to the list instead.
func (v *visit) showRevoked(revoked *access.Credential, page revokedPage) error {
	h := v.handler
	remaining, incomplete := h.Webhooks.Remaining(v.Ctx, v.Caller, revoked)
	if len(remaining) == 0 && incomplete == "" && len(page.Successors) == 0 && !page.SuccessorsUnknown {
		return v.seeOther(page.Back)
	}
	page.Incomplete = incomplete
	for _, w := range remaining {
		settings := link{Text: w.Repository, URL: h.link("/" + w.Repository + webhooksPath)}
		page.Webhooks = append(page.Webhooks, remainingWebhook{settings, w.URL})
	}
	return show(v, "revoked", "Revoked", page)
}
