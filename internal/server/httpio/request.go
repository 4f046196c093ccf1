package httpio

import (
	"encoding/json"
	"net"
	"net/http"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/service/disclose"
)

// SetCaller records who sent the request, for the front ends and for the log.
func (e *Exchange) SetCaller(caller access.Caller) {
	caller.Request = e.Trace.ID
	caller.Address = e.ClientAddress()
	e.Trace.SetCaller(caller.User, caller.Credential)
	e.Trace.SetAddress(caller.Address)
	e.Trace.SetIsAdmin(caller.Admin)
	e.Caller = caller
}

// ClientAddress returns the client's IP address.
func (e *Exchange) ClientAddress() string {
	address, _, _ := net.SplitHostPort(e.Request.RemoteAddr)
	return address
}

// Query returns a parameter of the URL's query, or "" if it is absent.
func (e *Exchange) Query(name string) string { return e.Request.URL.Query().Get(name) }

// WithAdvice returns err as the caller may read it, with advice on any damage: see package disclose.
func (e *Exchange) WithAdvice(err error) error { return disclose.Error(e.Trace, err) }

// WriteJSON sends a whole response.
func (e *Exchange) WriteJSON(status int, mediaType string, body any) error {
	e.Header().Set("Content-Type", mediaType)
	e.WriteHeader(status)
	return json.NewEncoder(e).Encode(body)
}

// IsGetOrHead reports whether the method of r is GET or HEAD.
func IsGetOrHead(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead
}
