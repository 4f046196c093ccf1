// Package signin learns who a person is from an OpenID Connect provider, by the authorization code flow with PKCE.
//
// Begin returns the provider's address and an Attempt, which the browser keeps. Finish takes that Attempt and the provider's
// answer. No node remembers anything between the two, so they may run on different nodes.
package signin

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/refkeeper/refkeeper/internal/auth/issuer"
	"github.com/refkeeper/refkeeper/internal/base/fault"
)

// AttemptLifetime is how long a person may take at the provider.
const AttemptLifetime = 10 * time.Minute

// ErrNoAttempt means that the provider's answer is not for a sign-in that this browser began.
var ErrNoAttempt = fault.New(fault.Unauthenticated, "it took over 10 minutes, has been completed already, or began in another browser or at another address")

// Config is what the operator chooses. Sign-in is off if Issuer is empty.
type Config struct {
	// Issuer is a URL from issuer.ParseURL.
	Issuer                 string
	ClientID, ClientSecret string
	// Scopes are requested besides "openid". If there are none, they are "profile", "email" and, if the provider
	// offers it, "groups".
	Scopes []string
	// NameClaim has the name for a new user. If it is empty, that is the first of defaultNameClaims that a person has.
	NameClaim string
	// GroupsClaim has a person's groups. If it is empty, nobody has any.
	GroupsClaim string
	// TeamPrefix is put before a group's name to name its team. If set, it keeps whoever can name a group at the provider from
	// joining a team that the server's admin made by hand.
	TeamPrefix string
}

// Provider signs people in. It is safe for concurrent use.
type Provider struct {
	config Config
	issuer *issuer.Issuer
	log    *slog.Logger
}

// New returns a Provider, which makes no request until someone signs in.
func New(config Config, transport http.RoundTripper, log *slog.Logger) *Provider {
	return &Provider{config, issuer.New(config.Issuer, transport, log), log}
}

// Close stops the background work.
func (p *Provider) Close() { p.issuer.Close() }

// Host returns the host of the provider's URL, to show to people.
func (p *Provider) Host() string {
	_, rest, _ := strings.Cut(p.config.Issuer, "://")
	host, _, _ := strings.Cut(rest, "/")
	return host
}

// Attempt has the secrets of one sign-in. They bind the provider's answer to the browser that asked for it.
type Attempt struct {
	State    string    `json:"state"`
	Nonce    string    `json:"nonce"`
	Verifier string    `json:"verifier"`
	Began    time.Time `json:"began"`
}

// Begin returns the address at which a person signs in. The provider then sends the browser to callback.
func (p *Provider) Begin(ctx context.Context, callback string) (address string, a Attempt, err error) {
	provider, err := p.issuer.Provider(ctx)
	if err != nil {
		return "", a, err
	}
	a = Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Began: time.Now()}
	return p.client(provider, callback).AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), a, nil
}

func (p *Provider) client(provider *oidc.Provider, callback string) *oauth2.Config {
	return &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret,
		Endpoint: provider.Endpoint(), RedirectURL: callback, Scopes: p.scopes(provider),
	}
}

func (p *Provider) scopes(provider *oidc.Provider) []string {
	if len(p.config.Scopes) > 0 {
		others := slices.DeleteFunc(slices.Clone(p.config.Scopes), func(scope string) bool { return scope == oidc.ScopeOpenID })
		return append([]string{oidc.ScopeOpenID}, others...)
	}
	scopes := []string{oidc.ScopeOpenID, "profile", "email"}
	var discovered struct {
		Scopes []string `json:"scopes_supported"`
	}
	// Some providers send groups only for this scope, and others refuse a scope that they do not know.
	if provider.Claims(&discovered) == nil && slices.Contains(discovered.Scopes, "groups") && p.config.GroupsClaim != "" {
		scopes = append(scopes, "groups")
	}
	return scopes
}

// Finish returns the person whom the provider's answer, the query of the callback, is about. An error with the code
// fault.Unauthenticated has a text that continues "the sign-in failed, because".
func (p *Provider) Finish(ctx context.Context, callback string, a Attempt, answer url.Values) (Person, error) {
	switch {
	case !sameSecret(a.State, answer.Get("state")) || time.Since(a.Began) > AttemptLifetime:
		return Person{}, ErrNoAttempt
	case answer.Has("error"):
		return Person{}, refusal(answer.Get("error"), answer.Get("error_description"))
	case answer.Get("code") == "":
		return Person{}, issuer.Refusef("the provider sent no code")
	}
	provider, err := p.issuer.Provider(ctx)
	if err != nil {
		return Person{}, err
	}
	tokens, err := p.exchange(ctx, p.client(provider, callback), answer.Get("code"), a)
	if err != nil {
		return Person{}, err
	}
	text, _ := tokens.Extra("id_token").(string)
	id, err := p.verify(ctx, text, a)
	if fault.Is(err, fault.Unauthenticated) {
		return Person{}, fmt.Errorf("the provider's ID token was refused: %w", err)
	}
	if err != nil {
		return Person{}, err
	}
	return p.describe(ctx, provider, tokens, id)
}

func sameSecret(want, got string) bool {
	return want != "" && subtle.ConstantTimeCompare([]byte(want), []byte(got)) == 1
}

func (p *Provider) exchange(ctx context.Context, client *oauth2.Config, code string, a Attempt) (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(p.issuer.Context(ctx), issuer.Timeout)
	defer cancel()
	tokens, err := client.Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
	// What else the provider says is left out, since it may repeat the request, which has the client's secret.
	refused, isRefusal := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil:
		return tokens, nil
	case !isRefusal:
		return nil, issuer.Unavailable(err)
	case refused.ErrorCode == "":
		return nil, issuer.Unavailable(fmt.Errorf("its token endpoint answered with the status %d", refused.Response.StatusCode))
	case refused.ErrorCode == "invalid_client":
		return nil, refusal(refused.ErrorCode, "the server's operator must check the client's id and secret")
	}
	return nil, refusal(refused.ErrorCode, "")
}

func refusal(code, description string) error {
	if description == "" {
		return issuer.Refusef("the provider answered %.60q", code)
	}
	return issuer.Refusef("the provider answered %.60q: %.300s", code, description)
}

// verify makes the checks of section 3.1.3.7 of OpenID Connect Core.
func (p *Provider) verify(ctx context.Context, text string, a Attempt) (*issuer.Token, error) {
	id, err := issuer.Parse(text)
	if err != nil {
		return nil, err
	}
	if err := p.issuer.Verify(ctx, id); err != nil {
		return nil, err
	}
	party := first(id.All, "azp")
	switch {
	case !id.Audience.Contains(p.config.ClientID):
		return nil, issuer.Refusef("its audience is %.200q, and not this server's client id", strings.Join(id.Audience, " "))
	case party != "" && party != p.config.ClientID:
		return nil, issuer.Refusef("it was issued to the client %.200q", party)
	case !sameSecret(a.Nonce, first(id.All, "nonce")):
		return nil, issuer.Refusef("its nonce is not that of this sign-in")
	case id.Subject == "":
		return nil, issuer.Refusef("it has no subject")
	}
	return id, nil
}
