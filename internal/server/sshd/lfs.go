package sshd

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/refkeeper/refkeeper/internal/access"
)

// lfsLifetime may be shorter than a transfer: git-lfs asks again when it is over.
const lfsLifetime = 15 * time.Minute

// lfsTicket tells git-lfs how to go on over HTTP.
type lfsTicket struct {
	Href      string            `json:"href"`
	Header    map[string]string `json:"header,omitempty"`
	ExpiresIn int               `json:"expires_in,omitempty"`
}

func (c *call) authenticateLFS(ctx context.Context) error {
	name, err := c.authorize(ctx)
	if err == nil && c.Level == access.Read { // An upload may create the repository.
		_, err = c.node.Host.Open(ctx, name)
	}
	if err != nil {
		return err
	}
	ticket := lfsTicket{Href: fmt.Sprintf("%s/%s.git/info/lfs", webURL(c.config.WebURL, c.conn.LocalAddr()), name)}
	// Without a grant the repository is public, and needs no token.
	if grants := c.caller.Narrow(name, c.Level); len(grants) > 0 {
		c.trace.Changes(true)
		token, made, err := c.node.Credentials.Mint(ctx, c.caller, access.Request{Grants: grants, Lifetime: lfsLifetime})
		if err != nil {
			return err
		}
		ticket.Header = map[string]string{"Authorization": "Bearer " + token}
		ticket.ExpiresIn = max(1, int(time.Until(made.Expires).Seconds()))
	}
	return json.NewEncoder(c.out).Encode(ticket)
}

// webURL puts the address that a client reached in the place of an unspecified one.
func webURL(configured string, reached net.Addr) string {
	web, err := url.Parse(configured)
	if err != nil || !net.ParseIP(web.Hostname()).IsUnspecified() {
		return configured
	}
	web.Host = net.JoinHostPort(host(reached), web.Port())
	return web.String()
}
