package issuer

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/refkeeper/refkeeper/internal/base/fault"
)

const (
	discoveryPath = "/.well-known/openid-configuration"
	maxURLSize    = 500
	maxResponse   = 1 << 20
	maxRedirects  = 3
)

// ParseURL reads an issuer's URL as a user types it, which may be the address of its discovery document.
// The result has no final slash.
func ParseURL(typed string) (string, error) {
	text := strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(typed), "/"), discoveryPath)
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "" || u.User != nil || strings.ContainsAny(text, "?#") || len(text) > maxURLSize:
		return "", fault.New(fault.BadRequest, "the issuer must be a URL like https://login.example.com, without a user or a query")
	case u.Scheme != "https" && !isLoopback(u):
		return "", fault.New(fault.BadRequest, "the issuer must use https unless it is on loopback, since anyone on the network could otherwise replace its keys")
	}
	return text, nil
}

// isLoopback reports whether u is a plain HTTP address on this machine.
func isLoopback(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname()) // An invalid address is not loopback.
	return u.Scheme == "http" && (address.IsLoopback() || u.Hostname() == "localhost")
}

// newClient returns the client for all requests to one issuer and to the endpoints that it names. Its own errors,
// which are of the type *url.Error, include the answers by which a server says that it is failing.
func newClient(issuerURL string, transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport: guardedTransport{transport, strings.HasPrefix(strings.ToLower(issuerURL), "http:")},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects || next.URL.Host != via[0].URL.Host {
				return errors.New("it redirects to another host, or too often")
			}
			return nil
		},
	}
}

type guardedTransport struct {
	next          http.RoundTripper
	allowLoopback bool
}

func (t guardedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	allowed := r.URL.Scheme == "https" || t.allowLoopback && isLoopback(r.URL)
	if !allowed {
		return nil, errors.New("the address does not use https")
	}
	response, err := t.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		response.Body.Close()
		return nil, fmt.Errorf("it answered with the status %d", response.StatusCode)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxResponse)
	return response, nil
}
