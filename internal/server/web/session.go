package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

const (
	cookieName = "refkeeper"
	maxForm    = 64 << 10
	// outageTimeout keeps a store that does not respond from locking the admin out of the status page.
	outageTimeout = 10 * time.Second
	// outageReadTimeout is shorter, since a session that is not read in time can simply be read again.
	outageReadTimeout = 3 * time.Second
)

// identifyCaller sets the caller from the cookie, or else from token. A cookie whose session has ended
// is deleted and ignored. An invalid token is an error, as in the API.
func (v *visit) identifyCaller(token string) (err error) {
	if cookie := v.cookie(); cookie != "" {
		v.Header().Set("Cache-Control", "no-store") // Otherwise the Back button would show the page after sign-out.
		v.Caller, err = v.resumeSession(cookie)
		switch {
		case err == nil:
			v.hasSession = true
			return nil
		case errors.Is(err, access.ErrUnauthenticated):
			v.sessionEnded = true
			v.setCookie("")
		case !v.route.servesInOutage:
			return err
		}
	}
	if token == "" {
		return nil
	}
	v.Caller, err = v.handler.Identify(v.Ctx, token)
	return err
}

func (v *visit) resumeSession(cookie string) (access.Caller, error) {
	if !v.route.servesInOutage {
		return v.handler.Sessions.Resume(v.Ctx, cookie)
	}
	if admin, ok := v.handler.Sessions.ResumeLocal(cookie); ok {
		return admin, nil
	}
	ctx, cancel := context.WithTimeout(v.Ctx, outageReadTimeout)
	defer cancel()
	return v.handler.Sessions.Resume(ctx, cookie)
}

type signInPage struct {
	Action, Problem string
	// Provider has no URL unless people can sign in by OIDC.
	Provider link
}

func showSignInForm(v *visit) error { return v.showSignIn(http.StatusOK, v.Query("next"), "") }

// showSignIn shows the sign-in form. next is the path on this site to go to afterwards.
func (v *visit) showSignIn(status int, next, problem string) error {
	if v.sessionEnded {
		problem = cmp.Or(problem, "Your session has ended, or its token has expired or was revoked. Sign in again.")
	}
	if status == http.StatusUnauthorized {
		v.Header().Set("WWW-Authenticate", `Bearer realm="Refkeeper"`) // With Basic, a browser would show its own dialog instead of the form.
	}
	return showWithStatus(v, status, "sign-in", "Sign in", signInPage{v.handler.signInLink(next), problem, v.handler.providerLink(next)})
}

func (h *Handler) signInLink(next string) string { return withQuery(h.link(signInPath), "next", next) }

func (h *Handler) signIn(v *visit) error {
	form, err := v.readForm()
	if err != nil {
		return err
	}
	// Try the token as it is, since an admin token that the operator chose may contain spaces. Then try it
	// without white space, since a terminal may have wrapped it.
	pasted := form.Get("token")
	for _, token := range []string{strings.TrimSpace(pasted), strings.Join(strings.Fields(pasted), "")} {
		caller, err := h.Identify(v.Ctx, token)
		switch {
		case access.LooksLikeJWT(token) && !caller.Admin:
			return v.showSignIn(http.StatusUnauthorized, v.Query("next"), "A JWT works for git and the API, but cannot begin a session.")
		case errors.Is(err, access.ErrDisabled):
			return v.showFailedSignIn(v.Query("next"), err)
		case errors.Is(err, access.ErrUnauthenticated):
		case err != nil:
			return err
		default:
			return h.beginSession(v, caller, token)
		}
	}
	return v.showSignIn(http.StatusUnauthorized, v.Query("next"), "That token is unknown, has expired or was revoked.")
}

// beginSession sets the cookie, and redirects. If the session cannot be stored, the server admin gets
// a session on this node only, which leads to the status page.
func (h *Handler) beginSession(v *visit, caller access.Caller, token string) error {
	ctx, cancel := context.WithTimeout(v.Ctx, outageTimeout)
	defer cancel()
	cookie, err := h.Sessions.Begin(ctx, caller, token)
	switch {
	case err == nil:
		return h.enterSession(ctx, v, cookie, v.Query("next"))
	case !caller.Admin:
		return err
	}
	v.setCookie(h.Sessions.BeginLocal(token))
	return v.seeOther(h.link(statusPath))
}

// enterSession gives the browser the cookie of a stored session, and sends it to next.
func (h *Handler) enterSession(ctx context.Context, v *visit, cookie, next string) error {
	// End the old session now, since the browser cannot sign out of it once its cookie is replaced.
	_ = h.Sessions.End(ctx, v.cookie()) // If this fails, the session still expires.
	v.setCookie(cookie)
	return v.seeOther(h.link(localPath(next)))
}

func (h *Handler) signOut(v *visit) error {
	v.setCookie("")
	if err := h.Sessions.End(v.Ctx, v.cookie()); err != nil {
		const warning = "this browser is signed out, but a copy of its cookie may work until the session expires or its token is revoked"
		return fault.PublicAs(warning, fmt.Errorf("%s: %w", warning, err))
	}
	return v.seeOther(h.link("/"))
}

// cookie returns the value of the session's cookie, or "".
func (v *visit) cookie() string {
	cookie, err := v.Request.Cookie(cookieName)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie sets a cookie that lasts until the browser closes, or deletes the cookie if value is empty.
func (v *visit) setCookie(value string) {
	maxAge := 0
	if value == "" {
		maxAge = -1
	}
	v.writeCookie(cookieName, value, "/", maxAge)
}

// writeCookie sets a cookie for a path on this site. maxAge is that of http.Cookie.
func (v *visit) writeCookie(name, value, path string, maxAge int) {
	v.Header().Set("Cache-Control", "no-store")
	http.SetCookie(v, &http.Cookie{
		Name: name, Value: value, Path: v.handler.link(path), MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: httpio.Scheme(v.Request) == "https" || v.siteURL().Scheme == "https",
	})
}

// localPath turns an address into a path on this site, so that a redirect cannot lead to another site.
func localPath(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "" || u.Host != "" {
		return "/"
	}
	return (&url.URL{Path: path.Clean("/" + u.Path), RawQuery: u.Query().Encode()}).String()
}

func (v *visit) readForm() (url.Values, error) {
	v.Request.Body = http.MaxBytesReader(nil, io.NopCloser(v), maxForm)
	if err := v.Request.ParseForm(); err != nil {
		return nil, fmt.Errorf("%w: the form cannot be read: %w", httpio.ErrBadRequest, err)
	}
	return v.Request.PostForm, nil
}
