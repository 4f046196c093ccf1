package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/refkeeper/refkeeper/internal/auth/issuer"
)

var defaultNameClaims = []string{"preferred_username", "email", "sub"}

// Person is who the provider says has signed in. Only Issuer and Subject identify them.
type Person struct {
	Issuer, Subject string
	// Name is what they would like to be called. They may have chosen it themselves.
	Name string
	// Teams has the team of each of their groups.
	Teams []string
}

func (p *Provider) describe(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, id *issuer.Token) (Person, error) {
	nameClaims := defaultNameClaims
	if p.config.NameClaim != "" {
		nameClaims = []string{p.config.NameClaim}
	}
	claims := id.All
	_, hasGroups := claims.Values(p.config.GroupsClaim)
	incomplete := first(claims, nameClaims[0]) == "" || p.config.GroupsClaim != "" && !hasGroups
	if incomplete && provider.UserInfoEndpoint() != "" {
		var err error
		if claims, err = p.withUserInfo(ctx, provider, tokens, id); err != nil {
			return Person{}, err
		}
	}
	person := Person{Issuer: p.config.Issuer, Subject: id.Subject}
	for _, claim := range nameClaims {
		person.Name = cmp.Or(person.Name, strings.TrimSpace(first(claims, claim)))
	}
	if person.Name == "" {
		return Person{}, issuer.Refusef("the provider sent no %s claim: the server's operator must check --oidc-name-claim and --oidc-scopes", nameClaims[0])
	}
	groups, _ := claims.Values(p.config.GroupsClaim)
	for _, group := range groups {
		if p.config.GroupsClaim != "" && group != "" {
			person.Teams = append(person.Teams, p.config.TeamPrefix+group)
		}
	}
	return person, nil
}

// withUserInfo returns the ID token's claims, and those that the provider gives only at its UserInfo endpoint. It fails if
// that endpoint is down, since the person would otherwise lose their groups.
func (p *Provider) withUserInfo(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, id *issuer.Token) (issuer.Claims, error) {
	ctx, cancel := context.WithTimeout(p.issuer.Context(ctx), issuer.Timeout)
	defer cancel()
	claims := issuer.Claims{}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err == nil {
		err = info.Claims(&claims)
	}
	_, isDown := errors.AsType[*url.Error](err)
	switch {
	case isDown, err != nil && ctx.Err() != nil:
		return nil, issuer.Unavailable(err)
	case err != nil:
		reason, _, _ := strings.Cut(err.Error(), ": ") // The provider's own words follow, and may repeat the access token.
		p.log.Warn("the provider gave no UserInfo, so only the ID token's claims count", "error", fmt.Sprintf("%.100s", reason))
		return id.All, nil
	case info.Subject != id.Subject:
		return nil, issuer.Refusef("the provider's UserInfo is about another person")
	}
	maps.Copy(claims, id.All)
	return claims, nil
}

// first returns the first value of a claim, or "".
func first(claims issuer.Claims, name string) string {
	values, _ := claims.Values(name)
	return cmp.Or(values...)
}
