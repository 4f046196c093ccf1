package server

import (
	"net/netip"
	"strings"
	"testing"
)

func TestTheClientIsTheLastHopThatATrustedProxyNames(t *testing.T) {
	proxies, err := ParseProxies([]string{"10.0.0.0/8", " ::1"})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ peer, headers, want string }{
		{"10.0.0.1", "", "10.0.0.1"},
		{"10.0.0.1", "192.0.2.1", "192.0.2.1"},
		{"192.0.2.9", "192.0.2.1", "192.0.2.9"},
		{"192.0.2.9", "10.0.0.2", "192.0.2.9"},
		{"10.0.0.1", "198.51.100.1, 192.0.2.1, 10.0.0.2", "192.0.2.1"},
		{"10.0.0.1", "198.51.100.1\n192.0.2.1", "192.0.2.1"},
		{"10.0.0.1", "192.0.2.1, unknown", "10.0.0.1"},
		{"::ffff:10.0.0.1", "192.0.2.1:4711", "192.0.2.1"},
		{"::1", "[2001:db8::1]:4711", "2001:db8::1"},
		{"::1", "fe80::1%any text", "fe80::1"},
	} {
		got := proxies.client(netip.MustParseAddr(test.peer), strings.Split(test.headers, "\n"))
		if got.String() != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
