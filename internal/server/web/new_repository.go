package web

import (
	"net/url"

	"github.com/refkeeper/refkeeper/internal/service/create"
)

type newRepositoryPage struct {
	Form           form
	Action, Cancel string
}

// newRepositoryLink returns the address of the form for a repository of owner, who may be empty. It
// returns "" if the caller can create none.
func (v *visit) newRepositoryLink(owner string) string {
	if !v.Caller.MayCreateAny() {
		return ""
	}
	return withQuery(v.handler.link(newRepositoryPath), "owner", owner)
}

func showNewRepository(v *visit, f form) error {
	if owner := v.Query("owner"); owner != "" && f.Values == nil {
		f.Values = url.Values{"name": {owner + "/"}}
	}
	return showForm(v, f, "new-repository", "New repository", newRepositoryPage{f, v.handler.link(newRepositoryPath), v.handler.link("/")})
}

func (h *Handler) createRepository(v *visit, typed url.Values) error {
	request := create.Request{Name: typed.Get("name"), ObjectFormat: typed.Get("object_format"), Public: typed.Get("visibility") == "public"}
	created, err := create.Repository(v.Ctx, h.Lifecycle, h.Settings, v.Caller, request)
	if err != nil {
		return err
	}
	return v.seeOther(h.link("/" + created.Name))
}
