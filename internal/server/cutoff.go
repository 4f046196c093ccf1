package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// unframed makes sure that an answer in HTTP/1.0 cannot look whole when it is not.
// That is how nginx asks by default. There are no chunks in it, so a connection that
// closes is how an answer ends, and only one that is reset shows an error.
type unframed struct {
	sockets sync.Map // Its keys are the *net.TCPConn of the answers that are under way.
}

type socketKey struct{}

// withSocket is an http.Server's ConnContext.
func withSocket(ctx context.Context, conn net.Conn) context.Context {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	return context.WithValue(ctx, socketKey{}, conn)
}

// guard drops the errors of the socket, which say only that it is closed already.
func (u *unframed) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, ok := r.Context().Value(socketKey{}).(*net.TCPConn)
		if !ok || r.ProtoAtLeast(1, 1) {
			next.ServeHTTP(w, r)
			return
		}
		_ = socket.SetLinger(0) // From now on to close is to reset, even if this process is killed.
		u.sockets.Store(socket, nil)
		defer u.sockets.Delete(socket)
		whole := false
		defer func() {
			if whole {
				_ = socket.SetLinger(-1)
			} else {
				_ = socket.Close() // Before TLS can announce an orderly end.
			}
		}()
		next.ServeHTTP(w, r)
		whole = http.NewResponseController(w).Flush() == nil
	})
}

// reset cuts off the answers that are under way.
func (u *unframed) reset() {
	for socket := range u.sockets.Range {
		_ = socket.(*net.TCPConn).Close()
	}
}
