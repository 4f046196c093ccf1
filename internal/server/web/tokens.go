package web

import (
	"net/url"

	"github.com/refkeeper/refkeeper/internal/auth/access"
)

const defaultTokenLifetime = "90d"

func (h *Handler) showTokens(v *visit, f form) error {
	tokens, next, err := h.Credentials.Tokens(v.Ctx, v.Caller, v.ownCredentials())
	if err != nil {
		return err
	}
	page := v.newCredentialsPage("Tokens", tokensPath, next, v.credentialForm(f, defaultTokenLifetime))
	for _, token := range tokens {
		id := string(token.ID)
		row := credentialRow{Credential: token, Title: id, IsCurrent: id == v.Caller.Credential}
		rotate := confirmation{
			Button: "Rotate", Action: withQuery(page.Action+"/rotate", "id", id), Harmless: true,
			Question: "You get a new token with the same access. This one works until you revoke it, or it expires.",
		}
		revoke := confirmation{
			Button: "Revoke", Action: withQuery(page.Action+"/revoke", "id", id),
			Question: "This token stops working, and so do the tokens and keys that were made with it.",
		}
		if row.IsCurrent {
			revoke.Question += " You will be signed out."
		}
		row.Buttons = []confirmation{rotate, revoke}
		page.Rows = append(page.Rows, row)
	}
	return showForm(v, f, "tokens", page.Heading, page)
}

func (h *Handler) createToken(v *visit, typed url.Values) error {
	request, err := v.readCredential(typed)
	if err != nil {
		return err
	}
	token, made, err := h.Credentials.Mint(v.Ctx, v.Caller, request)
	if err != nil {
		return err
	}
	return v.showSecret(secretPage{
		Title: "Your new token", Secret: token, Back: h.link(tokensPath),
		Explanation: "Give it to git as the password, or to the API as a Bearer token. The list shows it as " + string(made.ID) + ".",
	})
}

func (h *Handler) rotateToken(v *visit, _ url.Values) error {
	old := access.ID(v.Query("id"))
	token, made, err := h.Credentials.RotateToken(v.Ctx, v.Caller, old, 0)
	if err != nil {
		return err
	}
	return v.showSecret(secretPage{
		Title: "Your new token", Secret: token, Back: h.link(tokensPath),
		Explanation: "The list shows it as " + string(made.ID) + ". Once it has replaced " + string(old) + " everywhere, revoke that one.",
	})
}

func (h *Handler) revokeToken(v *visit, _ url.Values) error {
	revoked, err := h.Credentials.RevokeToken(v.Ctx, v.Caller, access.ID(v.Query("id")))
	if err != nil {
		return err
	}
	successors, err := h.Credentials.Successors(v.Ctx, revoked)
	return v.showRevoked(revoked, revokedPage{Successors: successors, SuccessorsUnknown: err != nil, Back: h.link(tokensPath)})
}
