package access

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/keyed"
	"github.com/refkeeper/refkeeper/internal/base/lru"
	"github.com/refkeeper/refkeeper/internal/repo/auditlog"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/record"
)

const (
	maxCached = 1 << 16
	// duplicateEvery is how often a node looks for tokens and revocations that lack a duplicate.
	duplicateEvery = 10 * time.Minute
)

// ErrNoSuchCredential means that there is no such token or key, or none that the caller manages.
var ErrNoSuchCredential = fault.New(fault.NotFound, "no such credential")

// Credentials are the tokens, SSH keys, users and teams of a store. They are safe for concurrent use.
type Credentials struct {
	// Audit records every change to them. It may be nil, and must be set before their first use.
	Audit *auditlog.Log

	changes         *changes
	store           store.Store
	log             *slog.Logger
	revocations     *revocations
	tokens, sshKeys *credentialCache
	index           *indexState

	// These bound the store reads that forged, unknown and revoked credentials can cause.
	signer        signer
	tokenLookups  lookupLimiter[ID]
	keyLookups    lookupLimiter[string]
	refusedTokens *lru.Cache[ID, refusal]
	refusedKeys   *lru.Cache[string, *sharedRead[Key]]

	// usedNames has the names that this node has marked as used.
	usedNames *lru.Cache[string, struct{}]

	// ruleScans has the scans that are too costly to repeat for each credential, by pattern of repositories.
	ruleScans *lru.Cache[string, *ruleScan]
	scanning  keyed.Flight[string, *ruleScan]

	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	polling    sync.Once
	started    time.Time
	cleanups   rate.Sometimes
}

type credentialCache = lru.Cache[ID, *cachedCredential]

// cachedCredential is a token or an SSH key that this node has checked against the store. For an SSH
// key, only the Credential is set.
type cachedCredential struct {
	storedToken
	// checked is the position in the recent list up to which the credential is known not to be revoked.
	checked atomic.Pointer[position]
}

// NewCredentials returns the credentials of a store, which it does not read yet.
func NewCredentials(s store.Store, log *slog.Logger) *Credentials {
	c := &Credentials{
		store: s, log: log, started: time.Now(), cleanups: rate.Sometimes{Interval: cleanUpEvery},
		revocations:   &revocations{store: s, log: log, recent: newRecentReader(s, log)},
		tokens:        lru.New[ID, *cachedCredential](maxCached, nil),
		sshKeys:       lru.New[ID, *cachedCredential](maxCached, nil),
		index:         newIndexState(),
		refusedTokens: lru.New[ID, refusal](maxCached, nil),
		refusedKeys:   lru.New[string, *sharedRead[Key]](maxCached, nil),
		usedNames:     lru.New[string, struct{}](maxCached, nil),
		ruleScans:     lru.New[string, *ruleScan](maxCachedScans, nil),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.changes = &changes{store: s, revocations: c.revocations}
	c.signer = newSigner(c.ctx, s)
	c.tokenLookups = newLookupLimiter(c.ctx, tokenLookupRate, func(ctx context.Context) ([]ID, error) {
		ids, _, err := c.tokenIDs(ctx)
		return ids, err
	})
	c.keyLookups = newLookupLimiter(c.ctx, keyLookupRate, func(ctx context.Context) ([]string, error) {
		return record.KeysWitnessed(ctx, s, keys.SSHKeyPrefix)
	})
	return c
}

// Start begins the background work that finishes interrupted revocations, stores missing duplicates
// of tokens, and mends the index. The work runs immediately, and then periodically.
func (c *Credentials) Start() {
	c.background.Go(func() { c.removeRevoked(c.ctx) })
	c.background.Go(func() {
		for range backoff.Every(c.ctx, duplicateEvery) {
			_, err := c.revocations.finishAll(c.ctx)
			err = errors.Join(err, c.duplicateAll(c.ctx))
			if err != nil && c.ctx.Err() == nil {
				c.log.Warn("the duplicates of tokens and revocations could not be stored", "error", err)
			}
			if err := c.mendIndex(c.ctx); err != nil && c.ctx.Err() == nil {
				c.log.Warn("the index of tokens and keys could not be brought up to date", "error", err)
			}
		}
	})
}

// Close stops the background work. No request may be running.
func (c *Credentials) Close() {
	c.cancel()
	c.background.Wait()
}

// startPolling makes the node poll the recent list from now on.
func (c *Credentials) startPolling() {
	c.polling.Do(func() {
		polled := backoff.NewWakeup()
		c.background.Go(func() { c.revocations.recent.poll(c.ctx, polled) })
		c.background.Go(func() { c.revocations.finishAnnounced(c.ctx, polled) })
		c.background.Go(func() { c.changes.finishAbandoned(c.ctx) })
	})
}

// revoke also starts polling, so that this node finishes the revocation if one of its writes fails.
func (c *Credentials) revoke(ctx context.Context, id ID) error {
	c.startPolling()
	if err := c.revocations.revoke(ctx, id); err != nil {
		return err
	}
	c.index.scheduleRemoval(id)
	return nil
}

// loadUnrevoked returns a credential, unless it is revoked. It calls read and looks for revocation
// markers only if the credential is not cached, or if the recent list does not reach back to the
// credential's last check.
func (c *Credentials) loadUnrevoked(ctx context.Context, cache *credentialCache, id ID, recent *recentState, read func() (storedToken, error)) (*cachedCredential, error) {
	checkStore := func() (*cachedCredential, error) {
		stored, err := read()
		if err != nil {
			return nil, err
		}
		cached := &cachedCredential{storedToken: stored}
		cached.checked.Store(recent.position)
		var prefetched sync.WaitGroup
		defer prefetched.Wait()
		prefetched.Go(func() { c.prefetchUsers(ctx, recent, &cached.Credential) })
		return cached, c.revocations.checkStore(ctx, &cached.Credential, recent)
	}
	cached, err := cache.Load(ctx, id, checkStore)
	if err != nil {
		return nil, err
	}
	announced, complete := recent.announcedSince(cached.checked.Load())
	if !complete {
		if _, err := checkStore(); err != nil {
			return nil, err
		}
	}
	if cached.revokedBy(announced) {
		return nil, errRevoked
	}
	cached.checked.Store(recent.position)
	return cached, nil
}
