package web

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/refkeeper/refkeeper/internal/access"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

const (
	// cookieName's value is the token itself, so every node knows it, and it ends when the token does.
	cookieName = "refkeeper"
	// maxToken is what fits, once encoded, in the 4,096 bytes that a browser keeps.
	maxToken = 3000
	maxForm  = 64 << 10
)

// session is what the cookie turned out to be.
type session int

const (
	noSession session = iota
	liveSession
	endedSession
)

// recognize takes one whose cookie is no longer good for a stranger. A token in the
// headers must be good, as in the API.
func (v *visit) recognize(given string) (err error) {
	if cookie, missing := v.request.Cookie(cookieName); missing == nil {
		token, _ := base64.RawURLEncoding.DecodeString(cookie.Value) // What is left of a damaged one is no token.
		if v.caller, err = v.handler.identify(v.ctx, string(token)); !errors.Is(err, access.ErrUnauthenticated) {
			v.session = liveSession
			return err
		}
		v.session = endedSession
	}
	if given == "" {
		return nil
	}
	v.caller, err = v.handler.identify(v.ctx, given)
	return err
}

type signInPage struct{ Action, Problem string }

func signInForm(v *visit) error { return v.askForToken(http.StatusOK, v.query("next"), "") }

// askForToken shows the form, which leads on to a path of this site.
func (v *visit) askForToken(status int, next, problem string) error {
	if v.session == endedSession {
		problem = cmp.Or(problem, "Your token has expired or was revoked. Sign in again.")
	}
	if status == http.StatusUnauthorized {
		v.Header().Set("WWW-Authenticate", `Bearer realm="Refkeeper"`) // For Basic, a browser would hide the form behind its own.
	}
	return showWith(v, status, "sign-in", "Sign in", signInPage{v.handler.signInLink(next), problem})
}

func (h *Handler) signInLink(next string) string { return withQuery(h.link(signInPath), "next", next) }

func (h *Handler) signIn(v *visit) error {
	form, err := v.form()
	if err != nil {
		return err
	}
	// A terminal may have broken the line, but an operator's own token may have spaces.
	pasted := form.Get("token")
	for _, token := range []string{strings.TrimSpace(pasted), strings.Join(strings.Fields(pasted), "")} {
		switch _, err := h.identify(v.ctx, token); {
		case errors.Is(err, access.ErrUnauthenticated):
		case err != nil:
			return err
		case len(token) > maxToken:
			return fmt.Errorf("%w: a browser cannot keep a token of more than %d bytes", httpio.ErrBadRequest, maxToken)
		default:
			v.setCookie(base64.RawURLEncoding.EncodeToString([]byte(token)), 0)
			return v.seeOther(h.link(localPath(v.query("next"))))
		}
	}
	return v.askForToken(http.StatusUnauthorized, v.query("next"), "That token is unknown, has expired or was revoked.")
}

func (h *Handler) signOut(v *visit) error {
	v.setCookie("", -1)
	return v.seeOther(h.link("/"))
}

func (v *visit) setCookie(value string, maxAge int) {
	http.SetCookie(v, &http.Cookie{
		Name: cookieName, Value: value, Path: v.handler.link("/"), MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: httpio.Scheme(v.request) == "https" || v.site().Scheme == "https",
	})
}

// localPath returns an address that no browser takes for another site's.
func localPath(typed string) string {
	u, err := url.Parse(typed)
	if err != nil || u.Scheme != "" || u.Host != "" {
		return "/"
	}
	return (&url.URL{Path: path.Clean("/" + u.Path), RawQuery: u.Query().Encode()}).String()
}

func (v *visit) form() (url.Values, error) {
	v.request.Body = http.MaxBytesReader(nil, io.NopCloser(v), maxForm)
	if err := v.request.ParseForm(); err != nil {
		return nil, fmt.Errorf("%w: the form cannot be read: %w", httpio.ErrBadRequest, err)
	}
	return v.request.PostForm, nil
}
