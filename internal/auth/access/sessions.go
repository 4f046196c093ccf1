package access

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const (
	sessionLifetime = 24 * time.Hour
	// localLifetime is for sessions from BeginLocal. It is short, because no other node can end them.
	localLifetime = 15 * time.Minute
	// adminTokenID takes the place of a token's id in the admin's cookies.
	adminTokenID ID = "admin"
	// personTokenID does so in the cookies of people who signed in by OIDC. The user's name follows it.
	personTokenID ID = "person"
)

var errNoSession = fmt.Errorf("the session has ended: %w", ErrUnauthenticated)

// Sessions are the sessions of people who signed in with a token. A session's cookie is the
// token's id, "_", 130 random bits and a signature. The store holds only the session's MAC: an
// HMAC of the token's hash, with the cookie as the key. So neither the cookie nor the store
// reveals the token, the store reveals no cookie, and a session ends when its token is
// replaced.
//
// A person who signed in by OIDC has no token. Their user's SessionEpoch takes the place of its hash, so their
// sessions end for good when the user is disabled.
type Sessions struct {
	credentials *Credentials
	admin       *Admin
	// ended has the MACs that were found missing from the store. A removed MAC never returns.
	ended *lru.Cache[manifest.Digest, struct{}]
	// local has the expiry of each node-local session, by its MAC.
	local *lru.Cache[manifest.Digest, time.Time]
}

// NewSessions returns the sessions of a store, which it does not read yet.
func NewSessions(credentials *Credentials, admin *Admin) *Sessions {
	return &Sessions{credentials, admin, lru.New[manifest.Digest, struct{}](maxCached, nil), lru.New[manifest.Digest, time.Time](maxCached, nil)}
}

func sessionMAC(cookie string, token manifest.Digest) manifest.Digest {
	return keyedHash(cookie, token[:])
}

// Begin starts a session for the caller who signed in with token, and returns its cookie.
func (s *Sessions) Begin(ctx context.Context, caller Caller, token string) (cookie string, err error) {
	tokenID := adminTokenID
	if caller.credential != nil {
		tokenID = caller.credential.ID
	}
	return s.begin(ctx, caller, string(tokenID), hashToken(token))
}

// BeginForPerson starts a session for a person whom a provider has authenticated, and returns its cookie. Its
// arguments are those of Credentials.SignIn.
func (s *Sessions) BeginForPerson(ctx context.Context, person Person, wishedName string, teams []string) (caller Caller, cookie string, err error) {
	user, err := s.credentials.SignIn(ctx, person, wishedName, teams)
	if err != nil {
		return Caller{}, "", err
	}
	if caller, _, err = s.credentials.SessionCaller(ctx, user.Name); err != nil {
		return Caller{}, "", err
	}
	cookie, err = s.begin(ctx, caller, string(personTokenID)+"_"+hex.EncodeToString([]byte(user.Name)), hashToken(user.SessionEpoch))
	if err != nil {
		return Caller{}, "", err
	}
	s.credentials.Audit.TryRecord(ctx, auditlog.Event{
		Action: "sign-in", Actor: caller.Actor, Target: Holder{Name: user.Name}.String(),
		Details: map[string]string{"issuer": person.Issuer, "subject": person.Subject},
	})
	return caller, cookie, nil
}

// begin stores a session whose cookie begins with prefix, and whose MAC is that of secret.
func (s *Sessions) begin(ctx context.Context, caller Caller, prefix string, secret manifest.Digest) (cookie string, err error) {
	cookie, err = s.credentials.signer.sign(ctx, prefix+"_"+strings.ToLower(rand.Text()))
	if err != nil {
		return "", err
	}
	made := storedSession{MAC: sessionMAC(cookie, secret), Expires: time.Now().UTC().Add(sessionLifetime)}
	if caller.credential != nil {
		made.Root = caller.credential.root()
	}
	_, err = record.UpdateOrReset(ctx, s.credentials.store, sessionsKey(caller), func(r *sessionRecord) bool { return r.add(made) })
	if err != nil {
		return "", fmt.Errorf("store the session: %w", err)
	}
	s.credentials.cleanUpIfDue()
	return cookie, nil
}

// Resume returns the Caller of a session. It reads the store each time, so that a sign-out takes
// effect at once on every node.
func (s *Sessions) Resume(ctx context.Context, cookie string) (Caller, error) {
	caller, mac, err := s.resolveCookie(ctx, cookie)
	if err != nil {
		return Caller{}, err
	}
	stored, err := record.Load[sessionRecord](ctx, s.credentials.store, sessionsKey(caller))
	if err != nil && !errors.Is(err, store.ErrCorrupt) {
		return Caller{}, fmt.Errorf("read the session: %w", err)
	}
	if !stored.has(mac) {
		s.ended.Put(mac, struct{}{})
		return Caller{}, errNoSession
	}
	return caller, nil
}

// End ends a session. It also succeeds if there is no such session.
func (s *Sessions) End(ctx context.Context, cookie string) error {
	if _, mac, err := s.adminSession(cookie); err == nil {
		s.local.Remove(mac)
	}
	caller, mac, err := s.resolveCookie(ctx, cookie)
	switch {
	case errors.Is(err, ErrDisabled) && !caller.Anonymous(): // The token's session would work again once its user is enabled.
	case errors.Is(err, ErrUnauthenticated):
		return nil
	case err != nil:
		return err
	}
	_, err = record.UpdateOrReset(ctx, s.credentials.store, sessionsKey(caller), func(r *sessionRecord) bool { return r.remove(mac) })
	if err != nil {
		return err
	}
	s.ended.Put(mac, struct{}{})
	return s.credentials.store.Flush(ctx) // The sign-out then survives a loss of the ledger tier's log.
}

// resolveCookie returns the cookie's Caller and session MAC. The session is valid only if the store has
// that MAC, which resolveCookie does not check.
func (s *Sessions) resolveCookie(ctx context.Context, cookie string) (caller Caller, mac manifest.Digest, err error) {
	text, _, _ := strings.Cut(cookie, "_")
	tokenID := ID(text)
	if tokenID != adminTokenID && tokenID != personTokenID && !tokenID.valid() {
		return Caller{}, mac, errNoSession
	}
	// Only the current signing secret counts. A node that has only the new secret cannot sign an older
	// cookie out, so no other node may go on accepting that cookie.
	signed, err := s.credentials.signer.verifyCurrent(ctx, cookie)
	switch {
	case err != nil:
		return Caller{}, mac, err
	case !signed:
		return Caller{}, mac, errNoSession
	}
	switch tokenID {
	case adminTokenID:
		caller, mac, err = s.adminSession(cookie)
	case personTokenID:
		caller, mac, err = s.personSession(ctx, cookie)
	default:
		caller, mac, err = s.tokenSession(ctx, cookie, tokenID)
	}
	if _, ended := s.ended.Get(mac); ended {
		return Caller{}, mac, errNoSession
	}
	return caller, mac, err
}

// tokenSession returns a Caller with ErrDisabled too, so that the session can still be ended.
func (s *Sessions) tokenSession(ctx context.Context, cookie string, id ID) (Caller, manifest.Digest, error) {
	token, err := s.credentials.liveToken(ctx, id)
	if err != nil {
		return Caller{}, manifest.Digest{}, err
	}
	caller, err := s.credentials.callerOf(ctx, &token.Credential)
	if errors.Is(err, ErrDisabled) {
		caller = token.caller()
	}
	return caller, sessionMAC(cookie, token.SHA256), err
}

func (s *Sessions) personSession(ctx context.Context, cookie string) (Caller, manifest.Digest, error) {
	encoded, _, _ := strings.Cut(strings.TrimPrefix(cookie, string(personTokenID)+"_"), "_")
	name, err := hex.DecodeString(encoded)
	if err != nil || CheckUser(string(name)) != nil {
		return Caller{}, manifest.Digest{}, errNoSession
	}
	caller, epoch, err := s.credentials.SessionCaller(ctx, string(name))
	return caller, sessionMAC(cookie, hashToken(epoch)), err
}

func (s *Sessions) adminSession(cookie string) (Caller, manifest.Digest, error) {
	hash := s.admin.hash.Load()
	if hash == nil {
		return Caller{}, manifest.Digest{}, errNoSession
	}
	caller, err := s.admin.authenticateHash(*hash)
	return caller, sessionMAC(cookie, *hash), err
}

// BeginLocal gives the admin a session that only this node knows, for diagnosing a store that
// cannot save sessions. Resume refuses its cookie.
func (s *Sessions) BeginLocal(adminToken string) (cookie string) {
	cookie = strings.ToLower(rand.Text())
	s.local.Put(sessionMAC(cookie, hashToken(adminToken)), time.Now().Add(localLifetime))
	return cookie
}

// ResumeLocal is like Resume for a cookie from BeginLocal. It does not read the store.
func (s *Sessions) ResumeLocal(cookie string) (admin Caller, ok bool) {
	admin, mac, err := s.adminSession(cookie)
	expires, found := s.local.Get(mac)
	if err != nil || !found || !time.Now().Before(expires) {
		return Caller{}, false
	}
	return admin, true
}
