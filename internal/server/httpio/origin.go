package httpio

import (
	"net/http"
	"strings"
)

// Scheme returns "https" if the client used TLS, with this server or with a proxy in front of it. It
// trusts X-Forwarded-Proto from anyone, because a false value only breaks the links that its sender
// gets.
func Scheme(r *http.Request) string {
	first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Proto"), ",") // Each proxy may append a value.
	if r.TLS != nil || strings.EqualFold(strings.TrimSpace(first), "https") {
		return "https"
	}
	return "http"
}

// Proxied reports whether a request shows that it came through a proxy. With its
// defaults nginx adds no header, but it speaks HTTP/1.0, as no Git client does.
func Proxied(r *http.Request) bool {
	for _, name := range []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip"} {
		if r.Header.Get(name) != "" {
			return true
		}
	}
	return !r.ProtoAtLeast(1, 1)
}

// Site returns the URL at which the request's sender reaches the server: publicURL, or else the request's
// scheme and host. It returns "" for plain HTTP through a proxy, which may have terminated TLS or replaced
// the Host.
func Site(r *http.Request, publicURL string) string {
	switch {
	case publicURL != "":
		return publicURL
	case Scheme(r) == "http" && Proxied(r):
		return ""
	}
	return Scheme(r) + "://" + r.Host
}
