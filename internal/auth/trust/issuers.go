package trust

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/auth/issuer"
	"github.com/refkeeper/refkeeper/internal/base/backoff"
)

// dropEvery is how soon a node stops fetching the keys of an issuer whose trusts were all removed.
const dropEvery = 10 * time.Second

// issuers has one cache of keys for each issuer that trusts name, from the first JWT that needs it.
type issuers struct {
	record    access.Watched[trustsRecord]
	transport http.RoundTripper
	log       *slog.Logger

	mu    sync.Mutex
	byURL map[string]*issuer.Issuer

	ctx        context.Context
	cancel     context.CancelFunc
	dropping   sync.Once
	background sync.WaitGroup
}

func newIssuers(record access.Watched[trustsRecord], transport http.RoundTripper, log *slog.Logger) *issuers {
	s := &issuers{record: record, transport: transport, log: log, byURL: map[string]*issuer.Issuer{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// of returns the issuer of a trust that has no keys of its own.
func (s *issuers) of(t *Trust) *issuer.Issuer {
	s.dropping.Do(func() { s.background.Go(s.dropUntrusted) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byURL[t.Issuer] == nil {
		s.byURL[t.Issuer] = issuer.New(t.Issuer, s.transport, s.log)
	}
	return s.byURL[t.Issuer]
}

func (s *issuers) dropUntrusted() {
	for backoff.Sleep(s.ctx, dropEvery) == nil {
		if r, err := s.record.Get(s.ctx); err == nil { // If reads keep failing, requests report the error.
			s.keepOnly(r.Trusts)
		}
	}
}

func (s *issuers) keepOnly(trusts []*Trust) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for url, i := range s.byURL {
		if !slices.ContainsFunc(trusts, func(t *Trust) bool { return t.Issuer == url && !t.hasOwnKeys() }) {
			i.Close()
			delete(s.byURL, url)
		}
	}
}

func (s *issuers) close() {
	s.cancel()
	s.background.Wait()
	s.keepOnly(nil)
}
