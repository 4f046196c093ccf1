package web

import (
	"fmt"
	"net/url"

	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/rename"
)

// settingsSection returns the frame of one of the pages of a repository's settings.
func (v *visit) settingsSection(current string, f form) section {
	home := v.repo.Home
	return newSection(current, f,
		link{Text: "General", URL: home + settingsPath}, link{Text: "Rules", URL: home + rulesPath}, link{Text: "Webhooks", URL: home + webhooksPath})
}

type settingsPage struct {
	section
	Name   string
	Public bool
	// Action is the address below which the forms' targets are.
	Action string
}

func showSettings(v *visit, f form) error {
	page := settingsPage{v.settingsSection("General", f), v.repo.Name, v.repo.Public, v.repo.Home + settingsPath}
	return showForm(v, f, "settings", "Settings", page)
}

func (h *Handler) setVisibility(v *visit, typed url.Values) error {
	visibility := typed.Get("visibility")
	switch {
	case visibility != "public" && visibility != "private":
		return fmt.Errorf("%w: choose public or private", httpio.ErrBadRequest)
	case visibility == "public" && typed.Get("confirmed") == "":
		return fmt.Errorf("%w: confirm that anyone may read the repository", httpio.ErrBadRequest)
	}
	if _, err := h.Settings.SetPublic(v.Ctx, v.name, visibility == "public", v.Caller.Actor); err != nil {
		return err
	}
	return v.seeOther(v.repo.Home + settingsPath)
}

func (h *Handler) renameRepository(v *visit, typed url.Values) error {
	renamed, err := rename.Repository(v.Ctx, h.Lifecycle, v.Caller, v.name, typed.Get("name"))
	if err != nil {
		return err
	}
	return v.seeOther(h.link("/" + renamed.Name + settingsPath))
}
