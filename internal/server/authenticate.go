package server

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/trust"
)

// Authenticator finds the caller that a token belongs to.
type Authenticator struct {
	Admin  *access.Admin
	Tokens *access.Credentials
	Trusts *trust.Service
}

// Authenticate returns the caller of a request. Without a token, the caller is anonymous.
func (a Authenticator) Authenticate(r *http.Request) (access.Caller, error) {
	token := a.findToken(r)
	if token == "" {
		return access.Caller{}, nil
	}
	return a.Identify(r.Context(), token)
}

// Identify returns the caller that a token or a JWT belongs to.
func (a Authenticator) Identify(ctx context.Context, token string) (access.Caller, error) {
	caller, err := a.Admin.Authenticate(token)
	switch {
	case !errors.Is(err, access.ErrUnauthenticated):
		return caller, err
	case access.LooksLikeJWT(token):
		return a.Trusts.Authenticate(ctx, token)
	}
	return a.Tokens.Authenticate(ctx, token)
}

// findToken returns the token in a request's headers, or "". Clients written for other servers send
// the token as the user name, with an empty password or a filler such as "x-oauth-basic".
func (a Authenticator) findToken(r *http.Request) string {
	if user, password, ok := r.BasicAuth(); ok {
		if a.isToken(user) && !a.isToken(password) {
			return user
		}
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// isToken reports whether text has the form of a token or a JWT, or is the admin token, which may have any form
// if the operator chose it. It does not read the store.
func (a Authenticator) isToken(text string) bool {
	if access.LooksLikeToken(text) || access.LooksLikeJWT(text) {
		return true
	}
	_, err := a.Admin.Authenticate(text)
	return err == nil
}
