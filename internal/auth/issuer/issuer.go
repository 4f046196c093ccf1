package issuer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"

	"github.com/refkeeper/refkeeper/internal/base/backoff"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/keyed"
)

const (
	// refreshEvery is how soon a key that the issuer withdrew stops working.
	refreshEvery = 5 * time.Minute
	retryEvery   = 30 * time.Second
	// maxKeyAge is how long keys keep working while they cannot be fetched again.
	maxKeyAge = time.Hour
	// Tokens with unknown keys cause a fetch at most once in fetchEvery, after a burst of fetchBurst.
	fetchEvery = 5 * time.Second
	fetchBurst = 4
	// Timeout limits one exchange with an issuer.
	Timeout = 10 * time.Second
)

// Issuer is an OpenID Connect provider that the operator or the admin named. It caches the provider's keys, and is safe for
// concurrent use. It takes the place of oidc.RemoteKeySet, which fetches for every token that it cannot verify, and
// otherwise keeps a withdrawn key for ever.
type Issuer struct {
	url    string
	client *http.Client
	log    *slog.Logger

	last       atomic.Pointer[published]
	budget     *rate.Limiter
	fetching   keyed.Flight[struct{}, struct{}]
	refreshing sync.Once
	ctx        context.Context
	cancel     context.CancelFunc
}

// published is what the last successful fetch found, and how the last fetch ended.
type published struct {
	provider *oidc.Provider
	keys     Keys
	fetched  time.Time
	err      error
}

func (p *published) usable() bool { return time.Since(p.fetched) < maxKeyAge }

// New returns the issuer at a URL from ParseURL. It makes no request until it is used.
func New(url string, transport http.RoundTripper, log *slog.Logger) *Issuer {
	i := &Issuer{url: url, client: newClient(url, transport), log: log, budget: rate.NewLimiter(rate.Every(fetchEvery), fetchBurst)}
	i.last.Store(&published{})
	i.ctx, i.cancel = context.WithCancel(context.Background())
	return i
}

// Close ends all requests to the issuer.
func (i *Issuer) Close() { i.cancel() }

// Context returns ctx with the client that packages oidc and oauth2 are to use for this issuer.
func (i *Issuer) Context(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, i.client)
}

// IssuerURL returns the token's iss claim in the form that ParseURL gives.
func (t *Token) IssuerURL() string { return strings.TrimSuffix(t.Issuer, "/") }

// Unavailable returns the error for a failed exchange with an issuer. Only the server admin is told the cause.
func Unavailable(cause error) error {
	const text = "the identity provider cannot be reached, or its answer cannot be used: try again shortly"
	return fault.PublicAs(text, fault.Errorf(fault.Unavailable, "%s: %.500s", text, cause.Error()))
}

// Provider returns the issuer's endpoints.
func (i *Issuer) Provider(ctx context.Context) (*oidc.Provider, error) {
	if last := i.last.Load(); last.usable() {
		return last.provider, nil
	}
	last, err := i.fetchIfAllowed(ctx)
	if err != nil {
		return nil, err
	}
	return last.provider, nil
}

// Verify fails unless this issuer signed the token. It makes no request if a cached key verifies it.
func (i *Issuer) Verify(ctx context.Context, t *Token) error {
	if t.IssuerURL() != i.url {
		return Refusef("its issuer is %.200q", t.Issuer)
	}
	cached := i.last.Load()
	if cached.usable() && cached.keys.Signed(t) {
		return nil
	}
	last, err := i.fetchIfAllowed(ctx)
	keyID := t.header().KeyID
	switch {
	case err != nil:
		return err
	case last != cached && last.keys.Signed(t):
		return nil
	case slices.Contains(last.keys.IDs(), keyID):
		return Refusef("its signature does not match the issuer's key %.100q", keyID)
	case last.err != nil:
		return Unavailable(last.err) // The token may have a new key.
	}
	return Refusef("no key that its issuer publishes made its signature (its key id is %.100q)", keyID)
}

// fetchIfAllowed fetches the issuer's keys unless the budget is spent. It fails if the newest keys are not usable.
func (i *Issuer) fetchIfAllowed(ctx context.Context) (*published, error) {
	i.refreshing.Do(func() { go i.refresh() })
	err := i.fetching.Go(ctx, struct{}{}, func() (struct{}, error) {
		if i.budget.Allow() {
			i.fetch()
		}
		return struct{}{}, nil
	})
	if err != nil {
		return nil, err
	}
	last := i.last.Load()
	if !last.usable() {
		return nil, Unavailable(cmp.Or(last.err, errors.New("its keys are out of date")))
	}
	return last, nil
}

// refresh keeps the keys fresh until the Issuer is closed.
func (i *Issuer) refresh() {
	for backoff.Sleep(i.ctx, retryEvery) == nil {
		if last := i.last.Load(); last.err != nil || time.Since(last.fetched) >= refreshEvery-retryEvery {
			_, _ = i.fetchIfAllowed(i.ctx) // fetch logs a failure.
		}
	}
}

func (i *Issuer) fetch() {
	ctx, cancel := context.WithTimeout(i.Context(i.ctx), Timeout)
	defer cancel()
	last := *i.last.Load()
	began := time.Now()
	provider, keys, err := i.download(ctx)
	if err == nil {
		i.last.Store(&published{provider: provider, keys: keys, fetched: began})
		return
	}
	if last.err == nil && i.ctx.Err() == nil {
		i.log.Warn("an issuer's keys could not be fetched", "issuer", i.url, "error", fmt.Sprintf("%.500s", err.Error()))
	}
	last.err = err
	i.last.Store(&last)
}

func (i *Issuer) download(ctx context.Context) (*oidc.Provider, Keys, error) {
	provider, err := oidc.NewProvider(ctx, i.url)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok && mismatch.Discovered == i.url+"/" {
		provider, err = oidc.NewProvider(ctx, mismatch.Discovered)
	}
	if err != nil {
		return nil, Keys{}, err
	}
	var discovered oidc.ProviderConfig
	if err := provider.Claims(&discovered); err != nil {
		return nil, Keys{}, err
	}
	jwks, err := i.get(ctx, discovered.JWKSURL)
	if err != nil {
		return nil, Keys{}, err
	}
	keys, err := parsePublishedKeys(jwks)
	return provider, keys, err
}

func (i *Issuer) get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := i.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered with the status %d", url, response.StatusCode)
	}
	return io.ReadAll(response.Body)
}
