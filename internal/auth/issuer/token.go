// Package issuer checks JSON Web Tokens (JWTs) against the keys of whoever signs them.
//
// Parse reads a token. Keys checks its signature against fixed keys, and Issuer against those that an OpenID
// Connect provider publishes. Nothing that a token says ever chooses an address to contact.
package issuer

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	josejson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/refkeeper/refkeeper/internal/base/fault"
)

const (
	maxTokenSize = 64 << 10
	// maxLifetime catches an expiry in milliseconds, with which a token would last for ever.
	maxLifetime = 100 * 365 * 24 * time.Hour
	// clockSkew is how far the issuer's clock may be ahead. A token's expiry gets no such allowance.
	clockSkew = time.Minute
)

// algorithms are all asymmetric, since whoever knows a public key could use it as the secret of an HMAC.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Token is a JWT. Its claims mean nothing until its signature has been verified.
type Token struct {
	jwt.Claims
	// All has every claim, including the registered ones above.
	All Claims

	signed *jose.JSONWebSignature
}

// Refusef returns the error for a token that fails a check. Its text continues "the token was refused, because".
func Refusef(format string, args ...any) error {
	return fault.Errorf(fault.Unauthenticated, format, args...)
}

// Parse reads a token, and checks its algorithm and its times. It does not check the signature.
func Parse(text string) (*Token, error) {
	if len(text) > maxTokenSize {
		return nil, Refusef("it is longer than %d bytes", maxTokenSize)
	}
	signed, err := jose.ParseSignedCompact(strings.TrimSpace(text), algorithms)
	if unexpected, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, Refusef("its algorithm is %.20q, and not one of %s", unexpected.Got, algorithms)
	}
	if err != nil {
		return nil, Refusef("it is not a signed JWT")
	}
	t := &Token{signed: signed}
	payload := signed.UnsafePayloadWithoutVerification()
	// Package josejson tells "Exp" from "exp", and refuses a claim that is given twice.
	if err := errors.Join(json.Unmarshal(payload, &t.All), josejson.Unmarshal(payload, &t.Claims)); err != nil {
		return nil, Refusef("its claims are malformed: iss and sub must be strings, aud a string or a list, and exp, nbf and iat numbers")
	}
	if err := t.checkTimes(time.Now()); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Token) checkTimes(now time.Time) error {
	format := func(at time.Time) string { return at.UTC().Format(time.RFC3339) }
	switch {
	case t.Expiry == nil:
		return Refusef("it has no exp claim")
	case !now.Before(t.Expiry.Time()):
		return Refusef("it expired at %s, and the server's time is %s", format(t.Expiry.Time()), format(now))
	case t.Expiry.Time().After(now.Add(maxLifetime)):
		return Refusef("its exp claim is over 100 years away: it must be in seconds since 1970")
	}
	for _, start := range []time.Time{t.NotBefore.Time(), t.IssuedAt.Time()} {
		if start.After(now.Add(clockSkew)) {
			return Refusef("it is not valid until %s, and the server's time is %s", format(start), format(now))
		}
	}
	return nil
}

func (t *Token) header() jose.Header { return t.signed.Signatures[0].Header }
