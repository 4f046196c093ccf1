package sshd

import (
	"net"
	"testing"
)

func TestWebURL(t *testing.T) {
	for configured, want := range map[string]string{
		"http://[::]:8080":             "http://[::1]:8080",
		"https://0.0.0.0:8443":         "https://[::1]:8443",
		"http://127.0.0.1:8080":        "http://127.0.0.1:8080",
		"https://git.example.test/git": "https://git.example.test/git",
	} {
		if got := webURL(configured, &net.TCPAddr{IP: net.IPv6loopback, Port: 22}); got != want {
			t.Errorf("%s: got %s, want %s", configured, got, want)
		}
	}
}
