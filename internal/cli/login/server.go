package login

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/refkeeper/refkeeper/api"
)

// Server is a server's URL in one spelling, so that two can be compared: the host is in lower case, and there is
// no default port, final slash, query or credential.
type Server string

// ParseServer reads an address as api.New does.
func ParseServer(address string) (Server, error) {
	client, err := api.New(address, "")
	if err != nil {
		return "", err
	}
	u, err := url.Parse(client.URL())
	if err != nil {
		return "", err
	}
	return Server(normalize(u)), nil
}

func normalize(u *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	host := strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
	return (&url.URL{Scheme: u.Scheme, Host: host, Path: strings.TrimSuffix(path.Clean("/"+u.Path), "/")}).String()
}

// serves reports whether an address has the server's scheme, host and port, and lies under its path.
func (s Server) serves(u *url.URL) bool { return strings.HasPrefix(normalize(u)+"/", string(s)+"/") }

// hasPath reports whether the server shares its host with others.
func (s Server) hasPath() bool { return strings.Count(string(s), "/") > 2 }

// Client returns a client that sends the login's token only to its server.
func (l Login) Client() (*api.Client, error) {
	client, err := api.New(string(l.Server), l.Token)
	if err != nil {
		return nil, err
	}
	client.Transport = confined{l.Server}
	return client, nil
}

// confined is a transport that refuses requests outside one server. Package http would take the token along
// in a redirect to another scheme, port or path, and to a subdomain.
type confined struct{ server Server }

func (c confined) RoundTrip(r *http.Request) (*http.Response, error) {
	if c.server.serves(r.URL) {
		return http.DefaultTransport.RoundTrip(r)
	}
	if r.Body != nil {
		r.Body.Close()
	}
	elsewhere, _, _ := strings.Cut(normalize(r.URL), api.Prefix)
	return nil, fmt.Errorf(`%w, and not carried out: if the server has moved, run "refkeeper login %s"`, api.ErrRedirected, elsewhere)
}
