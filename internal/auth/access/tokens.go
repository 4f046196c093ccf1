package access

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
)

// tokenPrefix begins every generated token. It is followed by the id, "_", 130 random bits and a
// signature.
const tokenPrefix = "rk_"

var errExpired = fmt.Errorf("the credential has expired: %w", ErrUnauthenticated)

// LooksLikeToken reports whether text begins as every generated token does.
func LooksLikeToken(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), tokenPrefix) }

// IDOfToken returns the id within a token, and whether it is valid. It also accepts a bare id.
func IDOfToken(token string) (ID, bool) {
	id, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(token), tokenPrefix), "_")
	return ID(id), ID(id).valid()
}

// tokenPattern also finds a token that was truncated in an error message.
var tokenPattern = regexp.MustCompile(fmt.Sprintf(`\b%[1]s([a-z0-9]{%[2]d,}_)[a-z2-7]+|%[1]s([a-z0-9]+_)?[a-z2-7]{26}`, tokenPrefix, idRandomSize))

// Redact hides the secret part of any token or JWT in text. A client may have put a token where an id
// belongs.
func Redact(text string) string {
	text = redactJWTs(text)
	if !strings.Contains(text, tokenPrefix) {
		return text
	}
	return tokenPattern.ReplaceAllString(text, tokenPrefix+"${1}${2}REDACTED")
}

// Mint makes a token and returns it, which is the only time that its text is known.
func (c *Credentials) Mint(ctx context.Context, maker Caller, r Request) (token string, made *Credential, err error) {
	if made, err = c.newCredential(ctx, maker, r); err != nil {
		return "", nil, err
	}
	if token, err = c.storeToken(ctx, made); err != nil {
		return "", nil, err
	}
	if err := c.recordGiving(ctx, !r.Transient, nil, credentialEvent("token", "create", maker, made)); err != nil {
		return "", nil, err
	}
	return token, made, nil
}

// newCredential returns the credential that a caller asks for, if it may have it.
func (c *Credentials) newCredential(ctx context.Context, maker Caller, r Request) (*Credential, error) {
	made, err := maker.derive(r)
	if err != nil {
		return nil, err
	}
	if err := c.checkIssue(ctx, r.Repos, maker, made); err != nil {
		return nil, err
	}
	c.revocations.createRecent(ctx)
	if err := c.checkUsers(ctx, made); err != nil {
		return nil, err
	}
	return made, c.markNamesOf(ctx, maker, made)
}

// storeToken gives a credential a secret, stores it, and returns the token.
func (c *Credentials) storeToken(ctx context.Context, made *Credential) (string, error) {
	token, err := c.signer.sign(ctx, tokenPrefix+string(made.ID)+"_"+strings.ToLower(rand.Text()))
	if err != nil {
		return "", err
	}
	if err := c.writeToken(ctx, storedToken{made.tokenVersion(), *made, hashToken(token)}); err != nil {
		return "", fmt.Errorf("store the token: %w", err)
	}
	c.cleanUpIfDue()
	return token, nil
}

// Authenticate returns the Caller of a token. It does not read the store for a token that is cached.
func (c *Credentials) Authenticate(ctx context.Context, token string) (Caller, error) {
	id, ok := IDOfToken(token)
	switch {
	case !ok || !strings.Contains(token, "_"+string(id)+"_"):
		return Caller{}, ErrUnauthenticated
	case id.expiredAt(time.Now()):
		return Caller{}, errExpired
	}
	if err := c.checkMayLookUp(ctx, id, token); err != nil {
		return Caller{}, err
	}
	cached, err := c.liveToken(ctx, id)
	if err != nil {
		return Caller{}, err
	}
	hash := hashToken(token)
	if subtle.ConstantTimeCompare(hash[:], cached.SHA256[:]) != 1 {
		return Caller{}, ErrUnauthenticated
	}
	return c.callerOf(ctx, &cached.Credential)
}

// liveToken fails unless the token is stored, unexpired and unrevoked. It caches the refusal of a
// missing or revoked token, to save further reads.
func (c *Credentials) liveToken(ctx context.Context, id ID) (*cachedCredential, error) {
	if err := c.cachedRefusal(id); err != nil {
		return nil, err
	}
	c.startPolling()
	recent, err := c.revocations.recent.current(ctx)
	if err != nil {
		return nil, err
	}
	cached, err := c.loadUnrevoked(ctx, c.tokens, id, recent, func() (storedToken, error) { return c.readToken(ctx, id) })
	if errors.Is(err, ErrNoSuchCredential) {
		err = ErrUnauthenticated
	}
	switch {
	case errors.Is(err, ErrUnauthenticated):
		c.refusedTokens.Put(id, refusal{err, time.Now().Add(refusalTime)})
		return nil, err
	case err != nil:
		return nil, err
	case cached.expired():
		return nil, errExpired
	}
	return cached, nil
}

// RevokeToken revokes a token and its descendants. The server's admin may also revoke a token that
// cannot be read, and the result then has only the id.
func (c *Credentials) RevokeToken(ctx context.Context, by Caller, id ID) (*Credential, error) {
	if !id.valid() {
		return nil, fmt.Errorf("%w: give an id from the list of tokens", ErrNoSuchCredential)
	}
	stored, err := c.readToken(ctx, id)
	switch {
	case by.Admin && isUnusable(err) && !errors.Is(err, ErrNoSuchCredential):
		stored.ID = id
	case err != nil:
		return nil, err
	case !by.manages(&stored.Credential):
		return nil, fmt.Errorf("%w: %s", ErrNoSuchCredential, id)
	}
	return &stored.Credential, c.revokeAndRecord(ctx, id, credentialEvent("token", "revoke", by, &stored.Credential))
}

// revokeAndRecord records a revocation that fails too, since it may have taken effect.
func (c *Credentials) revokeAndRecord(ctx context.Context, id ID, event auditlog.Event) error {
	err := c.revoke(ctx, id)
	event.OutcomeUnknown = err != nil
	c.Audit.TryRecord(ctx, event)
	return err
}
