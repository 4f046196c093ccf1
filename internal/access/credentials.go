package access

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/lru"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	maxKnown = 1 << 16
	// tidyEvery is how often, at most, a node that makes tokens deletes dead ones.
	tidyEvery = time.Hour
	// clockSkew is how long after its end a credential is kept, for nodes whose clocks are behind.
	clockSkew = time.Hour
)

// ErrNoSuchCredential means that there is no such token or key, or none that the caller manages.
var ErrNoSuchCredential = errors.New("no such credential")

// Credentials are the tokens and SSH keys of a store. They are safe for concurrent use.
type Credentials struct {
	store       store.Store
	log         *slog.Logger
	revocations *revocations
	tokens      *lru.Cache[ID, *knownToken]
	// keys are the SSH keys that were checked, in the form of tokens.
	keys *lru.Cache[ID, *knownToken]

	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	watching   sync.Once

	mu     sync.Mutex
	tidied time.Time
}

// NewCredentials makes no request of the store until it is used.
func NewCredentials(s store.Store, log *slog.Logger) *Credentials {
	one := func(*knownToken) int64 { return 1 }
	c := &Credentials{store: s, log: log, revocations: newRevocations(s), tokens: lru.New[ID](maxKnown, one), keys: lru.New[ID](maxKnown, one)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close may be called once no request is running.
func (c *Credentials) Close() {
	c.cancel()
	c.background.Wait()
}

// tidyIfDue deletes, in the background, what is stored of credentials that have expired.
func (c *Credentials) tidyIfDue() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.tidied) < tidyEvery {
		return
	}
	c.tidied = time.Now()
	c.background.Go(func() {
		if err := errors.Join(c.tidy(tokenPrefix), c.tidy(revokedPrefix)); err != nil && c.ctx.Err() == nil {
			c.log.Warn("expired tokens could not be deleted", "error", err)
		}
	})
}

func (c *Credentials) tidy(prefix string) error {
	ids, err := c.idsUnder(c.ctx, prefix)
	for _, id := range ids {
		if err == nil && id.expiredAt(time.Now().Add(-clockSkew)) {
			err = c.store.Delete(c.ctx, prefix+string(id))
		}
	}
	return err
}

func (c *Credentials) idsUnder(ctx context.Context, prefix string) (ids []ID, err error) {
	for entry, err := range c.store.List(ctx, prefix) {
		if err != nil {
			return nil, fmt.Errorf("list credentials: %w", err)
		}
		ids = append(ids, ID(strings.TrimPrefix(entry.Key, prefix)))
	}
	return ids, nil
}
