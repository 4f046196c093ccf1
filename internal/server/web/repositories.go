package web

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/service/accounting"
)

const (
	reposPerPage = 50
	// maxUngranted is the ListQuery.MaxUngranted of a page.
	maxUngranted = 1000
)

type repositoriesPage struct {
	// Home is the address of the site. A repository's name follows it in that repository's address.
	Home string
	// Owner is empty if the page lists the repositories of all owners.
	Owner         string
	Action, Query string
	Repositories  []listedRepository
	Pager         pager
	// New is the address of the form for a new repository. It is empty if the caller can create none.
	New string
	// Example is a URL for a first push.
	Example      string
	CreateOnPush bool
}

type listedRepository struct {
	repo.Listed
	// Size is that of the packs and, if CountsLFS is set, of the LFS objects.
	Size      int64
	CountsLFS bool
}

// showRepositories shows an anonymous caller the sign-in form, since the API also lists nothing without a token.
func (h *Handler) showRepositories(v *visit) error {
	if v.Caller.Anonymous() {
		return v.showSignIn(http.StatusOK, v.Request.URL.RequestURI(), "")
	}
	return h.showListed(v, "")
}

// showOwner is showRepositories for one owner.
func (h *Handler) showOwner(v *visit) error {
	if v.Caller.Anonymous() {
		return access.ErrUnauthenticated
	}
	return h.showListed(v, v.owner+"/")
}

// showListed lists the repositories whose names begin with prefix and match the search, and that the caller may read.
// If the search is a repository's URL, it redirects to that repository.
func (h *Handler) showListed(v *visit, prefix string) error {
	page := repositoriesPage{
		Home: h.link("/"), Owner: v.owner, Action: h.link("/" + v.owner), Query: strings.TrimSpace(v.Query("q")),
		Example: v.siteURL().String() + "/" + cmp.Or(v.owner, "OWNER") + "/NAME.git", CreateOnPush: h.CreateOnPush,
		New: v.newRepositoryLink(v.owner),
	}
	if name, isURL := nameInPastedURL(page.Query, h.public.Path); isURL {
		return v.seeOther(page.Home + name.String())
	}
	words := strings.Fields(strings.TrimSuffix(strings.ToLower(page.Query), ".git"))
	listed, more, err := h.Repos.List(v.Ctx, repo.ListQuery{
		Reader: v.Caller.Reader(), Prefix: prefix, Words: words, After: v.Query("after"), Limit: reposPerPage, MaxUngranted: maxUngranted,
	})
	if err != nil {
		return err
	}
	page.Repositories = h.withSizes(v, listed)
	var next string
	if more {
		next = listed[len(listed)-1].Name.String()
	}
	page.Pager = v.trailPager(v.Query("after"), next, func(position, trail string) string {
		return withQuery(page.Action, "q", page.Query, "after", position, "trail", trail)
	})
	status := http.StatusOK
	if v.owner != "" && len(listed) == 0 && v.Request.URL.RawQuery == "" {
		status = http.StatusNotFound
	}
	return showWithStatus(v, status, "repositories", cmp.Or(v.owner, "Repositories"), page)
}

func (h *Handler) withSizes(v *visit, listed []repo.Listed) (sized []listedRepository) {
	lfsSizes := h.Usage.LFSSizes(v.Ctx, accounting.Granted(v.Caller, listed))
	for _, l := range listed {
		row := listedRepository{Listed: l}
		if l.Err == nil {
			row.Size, row.CountsLFS = lfsSizes[l.Snapshot.Repo]
			row.Size += l.Snapshot.Size()
		}
		sized = append(sized, row)
	}
	return sized
}
