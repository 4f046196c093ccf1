package sshd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/server/lfshttp"
)

// lfsLifetime is the lifetime of a token for git-lfs. A transfer may take longer, since git-lfs then
// asks for a new token.
const lfsLifetime = 15 * time.Minute

var errLoopbackURL = fault.Public(errors.New("LFS needs HTTP, which this server offers only at a loopback address: its operator must set --public-url or --listen to an address that you can reach"))

// authenticateLFS gives git-lfs the URL and a token with which to continue over HTTP.
func (s *session) authenticateLFS(ctx context.Context) error {
	if err := s.resolveForLFS(ctx); err != nil {
		return err
	}
	address, err := httpURL(s.config.HTTPURL, s.conn.LocalAddr(), s.conn.RemoteAddr())
	if err != nil {
		return err
	}
	action := lfshttp.Action{Href: fmt.Sprintf("%s/%s.git/info/lfs", address, s.name)}
	// Without a grant the repository is public, and needs no token.
	if grants := s.caller.Narrow(s.name, s.command.Level); len(grants) > 0 {
		s.trace.SetIsWrite(true)
		token, credential, err := s.config.Credentials.Mint(ctx, s.caller, access.Request{Grants: grants, Lifetime: lfsLifetime, Transient: true})
		if err != nil {
			return err
		}
		action.Header = map[string]string{"Authorization": "Bearer " + token}
		action.ExpiresIn = max(1, int(time.Until(credential.Expires).Seconds()))
	}
	return json.NewEncoder(s.out).Encode(action)
}

// resolveForLFS checks access, and replaces a former name, since the token must be for the current one.
func (s *session) resolveForLFS(ctx context.Context) (err error) {
	if s.command.Level != access.Read { // An upload may create the repository.
		s.name, err = s.caller.Resolve(ctx, s.config.Repos, s.name, s.command.Level)
		return err
	}
	view, err := s.open(ctx)
	if err == nil {
		s.name = view.CurrentName()
	}
	return err
}

// httpURL returns the HTTP address to give a client. If the configured host is unspecified, such as
// 0.0.0.0, it uses the address at which the client reached SSH. It refuses to give a loopback URL to
// another machine, where the token would go to whatever listens on that port.
func httpURL(configured string, reached, client net.Addr) (string, error) {
	address, err := url.Parse(configured)
	if err != nil {
		return "", err
	}
	if net.ParseIP(address.Hostname()).IsUnspecified() {
		address.Host = net.JoinHostPort(hostOf(reached), address.Port())
	}
	if isLoopback(address.Hostname()) && !isLoopback(hostOf(client)) {
		return "", errLoopbackURL
	}
	return address.String(), nil
}

// isLoopback reports whether a name or an address, without a port, means "this machine". It asks no resolver.
func isLoopback(host string) bool {
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") || net.ParseIP(host).IsLoopback()
}
