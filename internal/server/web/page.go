package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
)

// contentSecurityPolicy returns the policy of a page. It allows one script by its digest, and not the scripts of
// the site's origin, since the files of repositories are served from there too.
// formOrigins are other origins to which the page's forms may lead.
func (h *Handler) contentSecurityPolicy(formOrigins ...string) string {
	formAction := strings.Join(append([]string{"'self'"}, formOrigins...), " ")
	return "default-src 'none'; style-src 'self'; img-src 'self'; script-src '" + h.assets[script].integrity() + "'; " +
		"form-action " + formAction + "; base-uri 'none'; frame-ancestors 'none'"
}

//go:embed templates assets
var files embed.FS

// loadTemplates returns each page's template by its file's name. Each includes everything in templates/shared.
func loadTemplates() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(templateFuncs()).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // The pattern is valid.
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return pages
}

// link is a hyperlink, such as an item of a menu or a part of a path.
type link struct {
	Text, URL, Icon string
	Current         bool
}

// layout is the data for layout.html. A page's "content" template is given only Page.
type layout[T any] struct {
	Title, Home, Stylesheet, Logo string
	Script, ScriptIntegrity       string
	Menu                          []link
	// SignIn is set only for an anonymous caller, and SignOut only for a caller with a session.
	User, SignIn, SignOut string
	Repo                  *repository
	// Header is nil unless Repo is set.
	Header *repositoryHeader
	Page   T
}

// repositoryHeader is what the top of each page of a repository shows.
type repositoryHeader struct {
	Owner link
	Name  string
	Tabs  []link
	// Search is the action of the search box, and Revision what it searches. Search is empty on the search page.
	Search, Revision string
}

func (v *visit) repositoryHeader(template string) *repositoryHeader {
	if v.repo == nil {
		return nil
	}
	owner, name, _ := strings.Cut(v.repo.Name, "/")
	header := &repositoryHeader{Owner: link{Text: owner}, Name: name, Tabs: v.repo.Tabs, Revision: v.revision}
	if !v.Caller.Anonymous() { // Lists of repositories need a token.
		header.Owner.URL = v.handler.link("/" + owner)
	}
	if v.Caller.Has(access.Administer, v.name) {
		isCurrent := strings.HasPrefix(v.route.Path, repoPrefix+settingsPath)
		header.Tabs = append(slices.Clip(header.Tabs), link{Text: "Settings", URL: v.repo.Home + settingsPath, Icon: "settings", Current: isCurrent})
	}
	if template != "search" && v.repo.hasDefaultBranch() {
		header.Search = v.repo.URL("search")
	}
	if v.at != nil && v.at.Ref != v.repo.Head {
		header.Revision = v.at.Revision
	}
	return header
}

// show responds with the named template.
func show[T any](v *visit, name, title string, page T) error {
	return showWithStatus(v, http.StatusOK, name, title, page)
}

func showWithStatus[T any](v *visit, status int, name, title string, page T) error {
	h := v.handler
	f := layout[T]{
		Title: title, Home: h.link("/"), Stylesheet: h.assetLink(stylesheet), Logo: h.assetLink("logo.svg"),
		Script: h.assetLink(script), ScriptIntegrity: h.assets[script].integrity(),
		Menu: v.menu(), User: v.Caller.User, Repo: v.repo, Header: v.repositoryHeader(name), Page: page,
	}
	switch {
	case v.hasSession:
		f.SignOut = h.link(signOutPath)
	case v.Caller.Anonymous() && name != "sign-in":
		f.SignIn = h.signInLink(v.Request.URL.RequestURI())
	}
	var out bytes.Buffer
	if err := h.templates[name].Execute(&out, f); err != nil {
		return fmt.Errorf("show the page: %w", err)
	}
	body := bytes.ToValidUTF8(out.Bytes(), []byte("\ufffd"))
	header := v.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Content-Security-Policy", h.contentSecurityPolicy(v.formOrigins...))
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	v.WriteHeader(status)
	_, _ = v.Write(body) // This fails only if the client has gone.
	return nil
}

func (v *visit) menu() (menu []link) {
	if !v.Caller.Anonymous() {
		menu = append(menu, link{Text: "Repositories", URL: v.handler.link("/"), Current: v.route.Path == "/"})
		isAccount := strings.HasPrefix(v.route.Path, tokensPath) || strings.HasPrefix(v.route.Path, keysPath)
		menu = append(menu, link{Text: "Account", URL: v.handler.link(tokensPath), Current: isAccount})
	}
	if v.Caller.Admin {
		menu = append(menu, link{Text: "Status", URL: v.handler.link(statusPath), Current: v.route.Path == statusPath})
	}
	return menu
}
