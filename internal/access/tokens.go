package access

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/refkeeper/refkeeper/internal/blobs"
	"github.com/refkeeper/refkeeper/internal/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	// tokenPrefix and an id make an immutable key, since those can be deleted.
	tokenPrefix  = "access/tokens/"
	tokenVersion = 1
	// tokenStart is followed by the id, "_" and 130 random bits.
	tokenStart = "rk_"
)

var errExpired = fmt.Errorf("the credential has expired: %w", ErrUnauthenticated)

type storedToken struct {
	Version int `json:"version"`
	Credential
	SHA256 manifest.Digest `json:"sha256"`
}

// knownToken is a token that this node has read.
type knownToken struct {
	storedToken
	// outlived is how many revocations it is known to have survived.
	outlived atomic.Uint64
}

// IDIn returns the id of a token, or of an id.
func IDIn(token string) (ID, bool) {
	id, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(token), tokenStart), "_")
	return ID(id), ID(id).valid()
}

// tokenPattern also finds a token that an error has cut short.
var tokenPattern = regexp.MustCompile(fmt.Sprintf(`\b%[1]s([a-z0-9]{%[2]d,}_)[a-z2-7]+|%[1]s([a-z0-9]+_)?[a-z2-7]{26}`, tokenStart, idRandom))

// Redact is for text from a client, who may have put a token where its id belongs.
func Redact(text string) string {
	if !strings.Contains(text, tokenStart) {
		return text
	}
	return tokenPattern.ReplaceAllString(text, tokenStart+"${1}${2}REDACTED")
}

// Mint makes a token, and returns it: the only time that it is known.
func (c *Credentials) Mint(ctx context.Context, maker Caller, r Request) (token string, made *Credential, err error) {
	if made, err = maker.derive(r); err != nil {
		return "", nil, err
	}
	token = tokenStart + string(made.ID) + "_" + strings.ToLower(rand.Text())
	data, err := json.Marshal(storedToken{tokenVersion, *made, hashOf(token)})
	if err == nil {
		err = c.store.Create(ctx, tokenPrefix+string(made.ID), store.Bytes(data))
	}
	if err == nil {
		err = c.store.Flush(ctx)
	}
	if err != nil {
		return "", nil, fmt.Errorf("store the token: %w", err)
	}
	c.tidyIfDue()
	return token, made, nil
}

// Authenticate needs no trip to the store for a token that this node has seen.
func (c *Credentials) Authenticate(ctx context.Context, token string) (Caller, error) {
	id, ok := IDIn(token)
	switch {
	case !ok || !strings.Contains(token, "_"+string(id)+"_"):
		return Caller{}, ErrUnauthenticated
	case id.expiredAt(time.Now()):
		return Caller{}, errExpired
	}
	c.watching.Do(func() { c.background.Go(func() { c.revocations.watch(c.ctx) }) })
	news, err := c.revocations.current(ctx)
	if err != nil {
		return Caller{}, err
	}
	known, err := c.tokens.Load(ctx, id, func() (*knownToken, error) { return c.meet(ctx, id, news) })
	switch hash := hashOf(token); {
	case errors.Is(err, ErrNoSuchCredential), err == nil && subtle.ConstantTimeCompare(hash[:], known.SHA256[:]) != 1:
		return Caller{}, ErrUnauthenticated
	case err != nil:
		return Caller{}, err
	case known.expired():
		return Caller{}, errExpired
	}
	if err := c.recheck(ctx, known, news); err != nil {
		return Caller{}, err
	}
	return known.caller(), nil
}

func (c *Credentials) meet(ctx context.Context, id ID, earlier *news) (known *knownToken, err error) {
	known = &knownToken{}
	if known.storedToken, err = c.readToken(ctx, id); err != nil {
		return nil, err
	}
	known.outlived.Store(earlier.Count)
	return known, c.revocations.check(ctx, &known.Credential)
}

func (c *Credentials) recheck(ctx context.Context, known *knownToken, n *news) error {
	revoked, complete := n.since(known.outlived.Load())
	if !complete {
		if err := c.revocations.check(ctx, &known.Credential); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(revoked, func(id ID) bool { return id == known.ID || slices.Contains(known.Makers, id) }) {
		return errRevoked
	}
	known.outlived.Store(n.Count)
	return nil
}

func (c *Credentials) readToken(ctx context.Context, id ID) (stored storedToken, err error) {
	key := tokenPrefix + string(id)
	value, err := c.store.Open(ctx, key, store.Range{})
	if errors.Is(err, store.ErrNotFound) {
		return stored, fmt.Errorf("%w: %s", ErrNoSuchCredential, id)
	}
	if err != nil {
		return stored, err
	}
	defer value.Close()
	switch err := json.NewDecoder(value).Decode(&stored); {
	case stored.Version > tokenVersion:
		return stored, fmt.Errorf("%s has token format %d, newer than the supported format %d: upgrade Refkeeper", key, stored.Version, tokenVersion)
	case err != nil:
		return stored, fmt.Errorf("read %s: %w", key, err)
	}
	return stored, nil
}

// RevokeToken ends a token and all that came from it.
func (c *Credentials) RevokeToken(ctx context.Context, by Caller, id ID) (*Credential, error) {
	if !id.valid() {
		return nil, fmt.Errorf("%w: give an id from the list of tokens", ErrNoSuchCredential)
	}
	stored, err := c.readToken(ctx, id)
	if err == nil && !by.manages(&stored.Credential) {
		err = fmt.Errorf("%w: %s", ErrNoSuchCredential, id)
	}
	if err != nil {
		return nil, err
	}
	return &stored.Credential, c.revocations.revoke(ctx, id)
}

// Tokens returns a page of the live tokens that a caller manages, in order of id,
// and the next page's after if there may be one.
func (c *Credentials) Tokens(ctx context.Context, by Caller, after ID, limit int) (page []*Credential, next ID, err error) {
	ids, err := c.idsUnder(ctx, tokenPrefix)
	if err != nil {
		return nil, "", err
	}
	dead, err := c.dead(ctx)
	ids = slices.DeleteFunc(ids, func(id ID) bool { return id <= after || dead(id) })
	slices.Sort(ids)
	for err == nil && len(ids) > 0 && len(page) < limit {
		batch := make([]*Credential, min(len(ids), limit-len(page)))
		for i := range batch {
			batch[i] = &Credential{ID: ids[i]}
		}
		next, ids = ids[len(batch)-1], ids[len(batch):]
		err = blobs.Each(ctx, batch, func(ctx context.Context, into *Credential) error {
			stored, err := c.readToken(ctx, into.ID)
			*into = stored.Credential
			return err
		})
		page = append(page, slices.DeleteFunc(batch, func(t *Credential) bool { return !by.manages(t) || slices.ContainsFunc(t.Makers, dead) })...)
	}
	if len(ids) == 0 {
		next = ""
	}
	return page, next, err
}

// dead returns a test for ids that have expired or were revoked themselves.
func (c *Credentials) dead(ctx context.Context) (func(ID) bool, error) {
	revoked, err := c.idsUnder(ctx, revokedPrefix)
	slices.Sort(revoked)
	now := time.Now()
	return func(id ID) bool {
		_, found := slices.BinarySearch(revoked, id)
		return found || id.expiredAt(now)
	}, err
}
