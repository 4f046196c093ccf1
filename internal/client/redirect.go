package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/refkeeper/refkeeper/internal/wire"
)

const maxRedirects = 10

// ErrRedirected means that a request was not carried out, because the server is elsewhere.
var ErrRedirected = errors.New("the request was redirected")

// checkRedirect follows only a redirect that keeps the request whole. After a 301, 302
// or 303 a change would become a GET, whose answer passes for success, and the token
// does not go along to another host.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) < maxRedirects && next.Method == first.Method && next.Header.Get("Authorization") == first.Header.Get("Authorization") {
		return nil
	}
	address := url.URL{Scheme: next.URL.Scheme, Host: next.URL.Host}
	if before, _, found := strings.Cut(next.URL.Path, wire.Prefix); found {
		address.Path = before
	}
	return fmt.Errorf("%w, and not carried out: set REFKEEPER_URL to the new address, %s", ErrRedirected, &address)
}
