package httpio

import (
	"net/http"
	"strings"
)

// Scheme is "https" if the client used TLS, with this server or with a proxy in front
// of it. Anyone's X-Forwarded-Proto counts: a false one only spoils its sender's links.
func Scheme(r *http.Request) string {
	first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Proto"), ",") // Each proxy may add its own.
	if r.TLS != nil || strings.EqualFold(strings.TrimSpace(first), "https") {
		return "https"
	}
	return "http"
}
