package trust

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/issuer"
	"github.com/refkeeper/refkeeper/internal/base/fault"
)

// maxKeySetsToExplain limits the uploaded key sets that are tried only to say why a JWT is refused.
const maxKeySetsToExplain = 8

// Authenticate returns the Caller of a JWT. The oldest trust that accepts it gives the user, and every trust of that
// user that accepts it adds its grants.
func (s *Service) Authenticate(ctx context.Context, text string) (access.Caller, error) {
	token, accepting, grants, err := s.check(ctx, text)
	if fault.Is(err, fault.Unauthenticated) {
		return access.Caller{}, fmt.Errorf("the JWT was refused, because %w: %w", err, access.ErrUnauthenticated)
	}
	if err != nil {
		return access.Caller{}, err
	}
	return s.credentials.TrustedCaller(ctx, accepting.CredentialID(), accepting.User, grants, token.Expiry.Time())
}

func (s *Service) check(ctx context.Context, text string) (token *issuer.Token, oldest *Trust, grants []access.Grant, err error) {
	if token, err = issuer.Parse(text); err != nil {
		return nil, nil, nil, err
	}
	r, err := s.record.Get(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	v := &verifier{token: token, issuers: s.issuers}
	for _, t := range r.Trusts {
		if !t.mayHaveSigned(token) || !t.matches(token) || oldest != nil && t.User != oldest.User {
			continue
		}
		signed, err := v.signedFor(ctx, t)
		if err != nil {
			return nil, nil, nil, err
		}
		if signed {
			oldest = cmp.Or(oldest, t)
			grants = append(grants, t.Grants...)
		}
	}
	if oldest == nil {
		return nil, nil, nil, v.explainRefusal(ctx, r.Trusts)
	}
	grants, err = narrow(grants, token)
	return token, oldest, grants, err
}

// verifier checks the signature of one token.
type verifier struct {
	token   *issuer.Token
	issuers *issuers
	// askedIssuer says that issuerErr is the result for the keys that the token's issuer publishes.
	askedIssuer bool
	issuerErr   error
}

// signedFor reports whether the signer of t, which mayHaveSigned the token, did sign it. An error means that this is unknown.
func (v *verifier) signedFor(ctx context.Context, t *Trust) (bool, error) {
	if t.hasOwnKeys() {
		return t.Keys.Signed(v.token), nil
	}
	if !v.askedIssuer {
		v.issuerErr = v.issuers.of(t).Verify(ctx, v.token)
		v.askedIssuer = true
	}
	if fault.Is(v.issuerErr, fault.Unauthenticated) {
		return false, nil
	}
	return v.issuerErr == nil, v.issuerErr
}

// signedForAny is signedFor for a list of trusts, of which it tries a limited number.
func (v *verifier) signedForAny(ctx context.Context, trusts []*Trust) (bool, error) {
	keySets := 0
	for _, t := range trusts {
		if t.hasOwnKeys() {
			keySets++
			if keySets > maxKeySetsToExplain {
				continue
			}
		}
		if signed, err := v.signedFor(ctx, t); signed || err != nil {
			return signed, err
		}
	}
	return false, nil
}

// explainRefusal says which check a token failed, and repeats only what the token itself says. It mentions the audience
// and the claims only if a trusted signer made the token, so that nobody else can probe for those of a trust.
func (v *verifier) explainRefusal(ctx context.Context, trusts []*Trust) error {
	var ofAudience, ofOthers []*Trust
	for _, t := range trusts {
		switch {
		case !t.mayHaveSigned(v.token):
		case v.token.Audience.Contains(t.Audience):
			ofAudience = append(ofAudience, t)
		default:
			ofOthers = append(ofOthers, t)
		}
	}
	if signed, err := v.signedForAny(ctx, ofAudience); signed || err != nil {
		return cmp.Or(err, issuer.Refusef("its claims match no trust (its sub is %.300q)", v.token.Subject))
	}
	if signed, err := v.signedForAny(ctx, ofOthers); signed || err != nil {
		return cmp.Or(err, issuer.Refusef("no trust is for its audience, %.200q", strings.Join(v.token.Audience, " ")))
	}
	return cmp.Or(v.issuerErr, issuer.Refusef("no trust is for its issuer, %.200q, or has the key that made its signature", v.token.Issuer))
}
