// Package trust lets a JSON Web Token (JWT) work as a password, so that CI jobs and platforms need no stored secret.
//
// A Trust says whose signature counts, which claims a JWT must have, and which user and grants it then gets. All trusts are in one record,
// which each node caches. So checking a JWT needs neither the store nor, once its key is known, its issuer.
package trust

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/issuer"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/glob"
)

const (
	credentialPrefix = "trust:"

	idSize      = 12
	maxClaims   = 16
	maxGrants   = 64
	maxTextSize = 500
)

// sharedIssuers give a JWT for any audience to anyone who signs up. Each has the pattern that all its subjects match.
var sharedIssuers = map[string]string{
	"https://token.actions.githubusercontent.com": "repo:*/*:*",
	"https://gitlab.com":                          "project_path:*/*:*",
}

// Trust accepts the JWTs that are signed by one party, for one audience, and have matching claims. It never changes.
type Trust struct {
	ID string `json:"id"`
	// Issuer is the iss claim, without a final slash. If there are Keys it may be empty, and any issuer then matches.
	Issuer string `json:"issuer,omitempty"`
	// Keys verify the JWTs. If there are none, those that Issuer publishes do.
	Keys     issuer.Keys `json:"jwks,omitzero"`
	Audience string      `json:"audience"`
	// Claims has a pattern for each named claim.
	Claims  map[string]string `json:"claims"`
	User    string            `json:"user"`
	Grants  []access.Grant    `json:"grants"`
	Created time.Time         `json:"created"`
}

// Request asks for a new trust. It has its texts as the admin typed them.
type Request struct {
	Issuer, JWKS, Audience string
	Claims                 map[string]string
	User                   string
	Grants                 []access.Grant
}

func invalidf(format string, args ...any) error {
	return fault.Errorf(fault.BadRequest, "invalid trust: "+format, args...)
}

func newTrust(r Request) (*Trust, error) {
	t := &Trust{
		ID: strings.ToLower(rand.Text()[:idSize]), Created: time.Now().UTC(),
		Audience: strings.TrimSpace(r.Audience), User: strings.TrimSpace(r.User), Grants: r.Grants,
	}
	if err := t.setSigner(strings.TrimSpace(r.Issuer), r.JWKS); err != nil {
		return nil, err
	}
	if err := t.setClaims(r.Claims); err != nil {
		return nil, err
	}
	switch {
	case !isPlainText(t.Audience):
		return nil, invalidf("it needs an audience of 1 to %d printable characters, such as this server's URL", maxTextSize)
	case access.CheckUser(t.User) != nil || strings.Contains(t.User, "*"):
		return nil, invalidf("it needs the name of one user, without a comma or a wildcard, and %.120q is not one", t.User)
	case strings.EqualFold(t.User, "admin"):
		return nil, invalidf("no JWT may act as the user %s", t.User)
	case len(t.Grants) == 0 || len(t.Grants) > maxGrants:
		return nil, invalidf("it needs 1 to %d grants", maxGrants)
	}
	return t, nil
}

func isPlainText(text string) bool {
	return text != "" && len(text) <= maxTextSize && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

func (t *Trust) setSigner(issuerName, jwks string) (err error) {
	switch {
	case issuerName == "" && jwks == "":
		return invalidf("it needs an issuer's URL, or public keys")
	case jwks == "":
		t.Issuer, err = issuer.ParseURL(issuerName)
	case issuerName != "" && !isPlainText(issuerName):
		return invalidf("the issuer must have at most %d printable characters", maxTextSize)
	default:
		t.Issuer = strings.TrimSuffix(issuerName, "/")
		t.Keys, err = issuer.ParseKeys([]byte(jwks))
	}
	if err != nil {
		return invalidf("%w", err)
	}
	return nil
}

func (t *Trust) setClaims(typed map[string]string) error {
	t.Claims = map[string]string{}
	for name, pattern := range typed {
		t.Claims[strings.TrimSpace(name)] = strings.TrimSpace(pattern)
	}
	if len(t.Claims) > maxClaims || len(t.Claims) < len(typed) {
		return invalidf("it may have at most %d claims, each with one pattern", maxClaims)
	}
	for name, pattern := range t.Claims {
		if !isPlainText(name) || !isPlainText(pattern) {
			return invalidf("the name and the pattern of the claim %.60q must each have 1 to %d printable characters", name, maxTextSize)
		}
	}
	if len(t.Claims) == 0 {
		return invalidf("it needs a claim to match, such as sub=repo:team/app:*, since an issuer may give a JWT for any audience to any of its users")
	}
	if t.acceptsAllOfSharedIssuer() {
		return invalidf("its claims match the JWTs of everyone who uses %s: name your own organization or project in one", t.Issuer)
	}
	return nil
}

func (t *Trust) acceptsAllOfSharedIssuer() bool {
	subjects, isShared := sharedIssuers[t.Issuer]
	for name, pattern := range t.Claims {
		matchesAll := name == "iss" || name == "aud" || strings.Trim(pattern, "*/") == "" || name == "sub" && glob.Match(pattern, subjects)
		if !matchesAll {
			return false
		}
	}
	return isShared
}

func (t *Trust) hasOwnKeys() bool { return len(t.Keys.Keys) > 0 }

// mayHaveSigned reports whether a token names t's issuer and one of its keys, as far as t has them.
func (t *Trust) mayHaveSigned(token *issuer.Token) bool {
	return (t.Issuer == "" || t.Issuer == token.IssuerURL()) && (!t.hasOwnKeys() || t.Keys.MayHaveSigned(token))
}

// matches reports whether a token has t's audience and claims. For a claim that is a list, one item must match.
func (t *Trust) matches(token *issuer.Token) bool {
	if !token.Audience.Contains(t.Audience) {
		return false
	}
	for name, pattern := range t.Claims {
		values, _ := token.All.Values(name)
		if !slices.ContainsFunc(values, func(value string) bool { return glob.Match(pattern, value) }) {
			return false
		}
	}
	return true
}

// sameAs reports whether two trusts differ only in their ids and times.
func (t *Trust) sameAs(other *Trust) bool {
	renamed := *other
	renamed.ID = t.ID
	renamed.Created = t.Created
	a, _ := json.Marshal(t) // Both can be stored.
	b, _ := json.Marshal(renamed)
	return bytes.Equal(a, b)
}

// CredentialID returns what logs show as the credential of t's JWTs.
func (t *Trust) CredentialID() string { return credentialPrefix + t.ID }
