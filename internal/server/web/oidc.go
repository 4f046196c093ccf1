package web

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/signin"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/server/httpio"
)

const (
	oidcPrefix       = "/-/oidc/"
	oidcStartPath    = oidcPrefix + "start"
	oidcCallbackPath = oidcPrefix + "callback"

	// An attempt's cookie is named by this prefix and its state, so that several tabs can sign in at once.
	attemptCookiePrefix = "refkeeper-oidc-"
	maxAttempts         = 3
	// maxNextSize keeps an attempt's cookie within the 4,096 bytes that browsers store.
	maxNextSize = 2000
)

// storedAttempt is the value of an attempt's cookie. It needs no signature, since whoever changes it spoils only their
// own sign-in.
type storedAttempt struct {
	signin.Attempt
	Next string
}

func (a storedAttempt) encode() string {
	data, _ := json.Marshal(a.Attempt) // It has only strings and a time.
	return base64.RawURLEncoding.EncodeToString(data) + "." + base64.RawURLEncoding.EncodeToString([]byte(a.Next))
}

// decodeAttempt returns the zero storedAttempt, which matches no answer, for a malformed value.
func decodeAttempt(value string) (a storedAttempt) {
	encodedAttempt, encodedNext, _ := strings.Cut(value, ".")
	data, dataErr := base64.RawURLEncoding.DecodeString(encodedAttempt)
	next, nextErr := base64.RawURLEncoding.DecodeString(encodedNext)
	if dataErr != nil || nextErr != nil || json.Unmarshal(data, &a.Attempt) != nil {
		return storedAttempt{}
	}
	a.Next = string(next)
	return a
}

// providerLink returns the link that begins a sign-in. It is not a form, since the pages' form-action policy would
// stop the redirect to the provider. It leads to the public URL, because the provider sends the browser back there, and the
// attempt's cookie must be that host's.
func (h *Handler) providerLink(next string) link {
	if h.OIDC == nil {
		return link{}
	}
	return link{Text: h.OIDC.Host(), URL: withQuery(h.PublicURL+oidcStartPath, "next", next)}
}

func (v *visit) callbackURL() string { return v.siteURL().String() + oidcCallbackPath }

func (h *Handler) startOIDC(v *visit) error {
	if h.OIDC == nil {
		return notFound(v)
	}
	next := localPath(v.Query("next"))
	if len(next) > maxNextSize {
		next = "/"
	}
	address, attempt, err := h.OIDC.Begin(v.Ctx, v.callbackURL())
	if err != nil {
		return v.showFailedSignIn(next, err)
	}
	v.dropOldAttempts()
	v.writeCookie(attemptCookiePrefix+attempt.State, storedAttempt{attempt, next}.encode(), oidcPrefix, int(signin.AttemptLifetime.Seconds()))
	return v.seeOther(address)
}

// dropOldAttempts makes room for one more attempt. Browsers send the oldest cookie first.
func (v *visit) dropOldAttempts() {
	attempts := slices.DeleteFunc(v.Request.Cookies(), func(c *http.Cookie) bool { return !strings.HasPrefix(c.Name, attemptCookiePrefix) })
	for _, old := range attempts[:max(0, len(attempts)-maxAttempts+1)] {
		v.writeCookie(old.Name, "", oidcPrefix, -1)
	}
}

func (h *Handler) finishOIDC(v *visit) error {
	if h.OIDC == nil {
		return notFound(v)
	}
	var attempt storedAttempt
	if cookie, err := v.Request.Cookie(attemptCookiePrefix + v.Query("state")); err == nil {
		attempt = decodeAttempt(cookie.Value)
		v.writeCookie(cookie.Name, "", oidcPrefix, -1)
	}
	v.Trace.SetIsWrite(true)
	person, err := h.OIDC.Finish(v.Ctx, v.callbackURL(), attempt.Attempt, v.Request.URL.Query())
	if err != nil {
		return v.showFailedSignIn(attempt.Next, err)
	}
	caller, cookie, err := h.Sessions.BeginForPerson(v.Ctx, access.Person{Issuer: person.Issuer, Subject: person.Subject}, person.Name, person.Teams)
	if err != nil {
		return v.showFailedSignIn(attempt.Next, err)
	}
	v.SetCaller(caller)
	return h.enterSession(v.Ctx, v, cookie, attempt.Next)
}

// showFailedSignIn shows the form again, so that the person can retry or use a token.
func (v *visit) showFailedSignIn(next string, failure error) error {
	v.Trace.Fail(failure)
	class := httpio.Classify(failure)
	class.SetRetryAfter(v.Header())
	reason := strings.TrimSuffix(v.WithAdvice(failure).Error(), ": "+access.ErrUnauthenticated.Error())
	if !fault.CodeOf(failure).IsRefusal() {
		reason = v.Trace.AppendID(reason)
	}
	return v.showSignIn(class.Status, next, fmt.Sprintf("The sign-in failed: %s.", reason))
}
