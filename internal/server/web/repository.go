package web

import (
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/git/mailmap"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/service/contents"
)

// repository is the snapshot of the repository that a page is about.
type repository struct {
	*contents.Reader
	// Home is the address of the repository's main page.
	Home string
	Tabs []link
	// mailmap reads the default branch's .mailmap on its first call.
	mailmap func() mailmap.Map
}

// withRepository wraps a handler so that it runs with the repository open. tab is the text of the current tab.
func (h *Handler) withRepository(tab string, serve func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		view, err := v.Caller.OpenFor(v.Ctx, h.Repos, v.name, v.neededLevel())
		if err != nil {
			return err
		}
		if !view.HasName(v.name.String()) && httpio.IsGetOrHead(v.Request) && !v.route.isDownload {
			return v.redirectToName(view.Name)
		}
		v.name = view.CurrentName()
		reader, err := h.Contents.Open(v.Ctx, view)
		if err != nil {
			return err
		}
		defer reader.Close()
		v.repo = &repository{Reader: reader, Home: h.link("/" + reader.Name)}
		v.repo.mailmap = sync.OnceValue(func() mailmap.Map {
			found, _ := reader.Mailmap(v.Ctx) // If that fails, the page has the names that the commits have.
			return found
		})
		for _, t := range []struct{ text, page, icon string }{
			{"Code", "", "code"}, {"Commits", "commits", "commit"}, {"Branches", "branches", "branch"},
			{"Tags", "tags", "tag"}, {"Compare", "compare", "compare"}, {"Activity", "activity", "activity"},
		} {
			v.repo.Tabs = append(v.repo.Tabs, link{Text: t.text, URL: v.repo.URL(t.page), Icon: t.icon, Current: t.text == tab})
		}
		return serve(v)
	}
}

// neededLevel returns the access to the repository that the page needs.
func (v *visit) neededLevel() access.Level {
	if v.route.Access == Writer || v.route.Access == RepoAdmin {
		return access.Level(v.route.Access)
	}
	return access.Read
}

// redirectToName sends the browser to the same page under the repository's current name. The redirect is not
// permanent, since another repository may take the former name.
func (v *visit) redirectToName(name string) error {
	_, rest, _ := strings.Cut(v.Request.URL.Path, v.rawName)
	page := url.URL{Path: "/" + name + rest, RawQuery: v.Request.URL.RawQuery}
	v.Header().Set("Cache-Control", "no-store")
	return v.seeOther(v.handler.link(page.RequestURI()))
}

// URL returns the address of one of the repository's pages. It escapes the parts, which may have any bytes.
func (r *repository) URL(parts ...string) string {
	if joined := path.Join(parts...); joined != "" {
		return r.Home + (&url.URL{Path: "/" + joined}).EscapedPath()
	}
	return r.Home
}

// cloneURLs returns the repository's HTTP URL, followed by its SSH URL if SSH is served.
func (v *visit) cloneURLs() []link {
	site := v.siteURL()
	file := "/" + v.repo.Name + ".git"
	urls := []link{{Text: "HTTP", URL: site.String() + file}}
	if site.Scheme == "https" {
		urls[0].Text = "HTTPS"
	}
	if port := v.handler.SSHPort; port != 0 {
		urls = append(urls, link{Text: "SSH", URL: "ssh://git@" + net.JoinHostPort(site.Hostname(), strconv.Itoa(port)) + file})
	}
	return urls
}
