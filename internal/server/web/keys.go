package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"

	"github.com/refkeeper/refkeeper/internal/auth/sshkey"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

type keysPage struct {
	credentialsPage
	ServesSSH bool
}

func (h *Handler) showKeys(v *visit, f form) error {
	keys, next, err := h.Credentials.Keys(v.Ctx, v.Caller, v.ownCredentials())
	if err != nil {
		return err
	}
	page := keysPage{v.newCredentialsPage("SSH keys", keysPath, next, v.credentialForm(f, "never")), h.SSHPort != 0}
	for _, key := range keys {
		id := string(key.ID)
		page.Rows = append(page.Rows, credentialRow{
			Credential: &key.Credential, Title: cmp.Or(key.Comment, id), Fingerprint: sshkey.Public{Wire: key.Public}.Fingerprint(),
			Buttons: []confirmation{{Button: "Remove", Question: "This key stops working. You can add it again later.", Action: withQuery(page.Action+"/remove", "id", id)}},
		})
	}
	return showForm(v, f, "keys", page.Heading, page)
}

func (h *Handler) addKey(v *visit, typed url.Values) error {
	public, err := sshkey.ParsePublic([]byte(typed.Get("public_key")))
	if errors.Is(err, sshkey.ErrPrivate) {
		typed.Set("public_key", "") // The refused form must not show it.
	}
	if err != nil {
		return fmt.Errorf("%w: %w", httpio.ErrBadRequest, err)
	}
	request, err := v.readCredential(typed)
	if err != nil {
		return err
	}
	if _, err := h.Credentials.AddKey(v.Ctx, v.Caller, public.Wire, public.Comment, request); err != nil {
		return err
	}
	return v.seeOther(h.link(keysPath))
}

func (h *Handler) removeKey(v *visit, _ url.Values) error {
	removed, err := h.Credentials.RemoveKey(v.Ctx, v.Caller, v.Query("id"))
	if err != nil {
		return err
	}
	return v.showRevoked(&removed.Credential, revokedPage{Back: h.link(keysPath)})
}
