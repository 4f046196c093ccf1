package api

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const maxRedirects = 10

var (
	// ErrNoToken means that a request needs a token, and the client has none.
	ErrNoToken = errors.New(`no token: set REFKEEPER_TOKEN, or run "refkeeper login URL"`)
	// ErrRedirected means that a request was not carried out, because the server is elsewhere.
	ErrRedirected = errors.New("the request was redirected")
)

// Client calls one server with one token. It is safe for concurrent use once its fields are set.
type Client struct {
	// Transport makes the requests. The default is [http.DefaultTransport].
	Transport http.RoundTripper
	// Progress receives the progress messages of long requests. By default they are discarded.
	Progress io.Writer
	// MaxAnswer, if set, limits how many bytes of a JSON answer are read.
	MaxAnswer int64

	base  string
	token string
}

// New treats an address without a scheme as https, except on loopback. A token in the address
// is used if token is empty. Without any token, the client can read public repositories.
//
// Errors call the two arguments REFKEEPER_URL and REFKEEPER_TOKEN, as the commands do.
func New(address, token string) (*Client, error) {
	address = strings.TrimSpace(address)
	hasScheme := strings.Contains(address, "://")
	if !hasScheme {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the server's URL must be like https://HOST or http://HOST:PORT")
	}
	if !hasScheme && isLoopback(u.Hostname()) {
		u.Scheme = "http"
	}
	token = cmp.Or(strings.TrimSpace(token), tokenIn(u.User))
	u.User = nil
	return &Client{base: strings.TrimRight(u.String(), "/"), token: token, Progress: io.Discard}, nil
}

func isLoopback(host string) bool {
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") || net.ParseIP(host).IsLoopback()
}

// tokenIn returns the token in a URL's credentials. It is the password, unless only the user name
// looks like a token.
func tokenIn(user *url.Userinfo) string {
	looksLikeToken := func(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "rk_") }
	password, _ := user.Password()
	if looksLikeToken(user.Username()) && !looksLikeToken(password) {
		return user.Username()
	}
	return password
}

// URL is the server's address, without credentials or a final slash.
func (c *Client) URL() string { return c.base }

// Token returns the client's token, to pass to a program such as git.
func (c *Client) Token() string { return c.token }

// checkRedirect follows a redirect only if the method and the token are kept. After a 301, 302 or 303 a POST
// would become a GET, whose answer would look like success, and Go does not send the token to another host.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) < maxRedirects && next.Method == first.Method && next.Header.Get("Authorization") == first.Header.Get("Authorization") {
		return nil
	}
	address := url.URL{Scheme: next.URL.Scheme, Host: next.URL.Host}
	if before, _, found := strings.Cut(next.URL.Path, Prefix); found {
		address.Path = before
	}
	return fmt.Errorf("%w, and not carried out: set REFKEEPER_URL to the new address, %s", ErrRedirected, &address)
}
