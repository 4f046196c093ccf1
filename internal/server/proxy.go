package server

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the networks whose X-Forwarded-For is believed.
type Proxies []netip.Prefix

// ParseProxies accepts networks and single addresses.
func ParseProxies(typed []string) (Proxies, error) {
	var proxies Proxies
	for _, text := range typed {
		text = strings.TrimSpace(text)
		if address, err := netip.ParseAddr(text); err == nil {
			address = plain(address)
			proxies = append(proxies, netip.PrefixFrom(address, address.BitLen()))
			continue
		}
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not a network such as 10.0.0.0/8, or an address", text)
		}
		proxies = append(proxies, network)
	}
	return proxies, nil
}

// forward puts the client's address in RemoteAddr, where all that logs or uses one finds it.
func (p Proxies) forward(next http.Handler) http.Handler {
	if len(p) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil {
			client := p.client(peer.Addr(), r.Header.Values("X-Forwarded-For"))
			r = r.WithContext(r.Context()) // A handler may change only a copy.
			r.RemoteAddr = netip.AddrPortFrom(client, 0).String()
		}
		next.ServeHTTP(w, r)
	})
}

// client goes back along the hops for as long as a trusted proxy vouches for the next.
// Each proxy appends its peer, so whatever is further left is the client's own text.
func (p Proxies) client(peer netip.Addr, forwardedFor []string) netip.Addr {
	for _, hop := range slices.Backward(strings.Split(strings.Join(forwardedFor, ","), ",")) {
		address, ok := parseHop(strings.TrimSpace(hop))
		if !ok || !p.trusts(peer) {
			break
		}
		peer = address
	}
	return peer
}

func (p Proxies) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(plain(address)) })
}

// parseHop allows a port, which some load balancers add.
func parseHop(hop string) (netip.Addr, bool) {
	if withPort, err := netip.ParseAddrPort(hop); err == nil {
		return plain(withPort.Addr()), true
	}
	address, err := netip.ParseAddr(hop)
	return plain(address), err == nil
}

// plain drops the zone, which may be any text, and the IPv6 form of an IPv4 address.
func plain(address netip.Addr) netip.Addr { return address.WithZone("").Unmap() }
