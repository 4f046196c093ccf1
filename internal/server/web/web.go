// Package web serves the pages that people read in a browser.
//
// Each page has a line in routes.go, a function that gathers its data, and a file in templates/ that
// defines "content". Every stylesheet in assets/ applies to all pages, and so does the one script, which
// no page may depend on. No page may have an inline script or style. Package render turns the files of a repository into HTML.
package web

import (
	"context"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/signin"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/repo/lfs"
	"github.com/refkeeper/refkeeper/internal/repo/usage"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
	"github.com/refkeeper/refkeeper/internal/server/status"
	"github.com/refkeeper/refkeeper/internal/server/web/render"
	"github.com/refkeeper/refkeeper/internal/service/contents"
	"github.com/refkeeper/refkeeper/internal/service/review"
	"github.com/refkeeper/refkeeper/internal/service/webhook"
)

// Config holds the services that the pages call, and the operator's settings.
type Config struct {
	Repos       *repo.Directory
	Lifecycle   *repo.Lifecycle
	Settings    *repo.Settings
	Restorer    *repo.Restorer
	LFS         *lfs.Store
	Contents    *contents.Service
	Reviews     *review.Service
	Webhooks    *webhook.Service
	Credentials *access.Credentials
	Sessions    *access.Sessions
	// Usage gives the size of LFS objects for the list of repositories. It may be nil.
	Usage *usage.Meter
	// OIDC is nil unless people can sign in with an OpenID Connect provider.
	OIDC *signin.Provider
	// Identify returns the caller that a token belongs to.
	Identify func(ctx context.Context, token string) (access.Caller, error)
	Status   func(context.Context) status.Report
	// PublicURL is the address at which clients reach the HTTP port. It may be empty.
	PublicURL string
	// SSHPort is zero unless SSH is served.
	SSHPort int
	// CreateOnPush says that a push creates a missing repository.
	CreateOnPush bool
}

// Handler serves the pages. No other front end reads the session's cookie, so the cookie gives no access to
// Git or the API.
type Handler struct {
	Config
	templates map[string]*template.Template
	assets    map[string]asset
	renderer  *render.Renderer
	forms     *http.CrossOriginProtection
	// public is the parsed PublicURL, or empty. Every link begins with its path, which the proxy removes
	// from requests.
	public url.URL

	siteRouter, repositoryRouter *httpio.Router[Route]
}

// New returns a handler for all routes.
func New(config Config) *Handler {
	h := &Handler{Config: config, templates: loadTemplates(), assets: loadAssets()}
	h.renderer = render.New(renderTimeout)
	h.forms = http.NewCrossOriginProtection()
	h.siteRouter = newRouter(h.siteRoutes())
	h.repositoryRouter = newRouter(h.repositoryRoutes())
	if public, err := url.Parse(config.PublicURL); err == nil && public.Host != "" {
		h.public = *public
		// Over plain HTTP, browsers send only Origin to show where a form came from. That would not match a
		// Host header that a proxy has changed.
		_ = h.forms.AddTrustedOrigin(public.Scheme + "://" + strings.ToLower(public.Host)) // The origin is well formed.
	}
	return h
}

// visit is one request for a page, with what is known about it so far.
type visit struct {
	*httpio.Exchange
	handler *Handler
	target

	// hasSession means that the request has the cookie of a valid session, and sessionEnded that of one which has ended.
	hasSession, sessionEnded bool
	// repo is nil until a repository has been opened.
	repo *repository
	// at is nil until the page has located a revision and a path.
	at *place
	// revision is what the page shows, if it is a commit or a comparison.
	revision string
	// formOrigins are other origins to which the page's form may be redirected.
	formOrigins []string
}

// Serve responds with a page, which is "not found" if no route matches. token is
// the token in the request's headers, if any. Serve shows errors itself, and returns only an error
// that interrupted a response which had already begun.
func (h *Handler) Serve(e *httpio.Exchange, token string) error {
	v := &visit{Exchange: e, handler: h, target: h.match(e.Request)}
	err := v.serve(token)
	if err == nil || e.Started {
		return err
	}
	e.Trace.Fail(err)
	v.showFailure(err)
	return nil
}

func (v *visit) serve(token string) error {
	if err := v.handler.forms.Check(v.Request); err != nil {
		return fmt.Errorf("%w: %w", access.ErrForbidden, err)
	}
	if !v.route.ignoresCaller {
		if err := v.identifyCaller(token); err != nil {
			return err
		}
		v.SetCaller(v.Caller)
	}
	if err := v.authorize(); err != nil {
		return err
	}
	if v.route.isDownload {
		return v.route.serve(v)
	}
	return v.serveWithTimeout()
}

// link returns the address of a path on this site.
func (h *Handler) link(path string) string { return h.public.EscapedPath() + path }

// siteURL returns the address at which the client reaches this server.
func (v *visit) siteURL() *url.URL {
	site := v.handler.public
	if site.Host == "" {
		site.Scheme, site.Host = httpio.Scheme(v.Request), v.Request.Host
	}
	return &site
}

// seeOther redirects the browser, as after a form was submitted.
func (v *visit) seeOther(link string) error {
	v.Header().Set("Location", link)
	v.WriteHeader(http.StatusSeeOther)
	return nil
}
