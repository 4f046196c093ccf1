package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

// unframed makes sure that an answer in HTTP/1.0 cannot look whole when it is not.
// That is how nginx asks by default. There are no chunks in it, so a connection that
// closes is how an answer ends, and only one that breaks shows an error.
type unframed struct {
	sockets sync.Map // Its keys are the sockets of the answers that are under way.
}

// socket is the connection under a request. Its errors are dropped, since they say
// only that it is closed already.
type socket struct {
	*net.TCPConn
	encrypted bool
}

type socketKey struct{}

// withSocket is an http.Server's ConnContext.
func withSocket(ctx context.Context, conn net.Conn) context.Context {
	session, encrypted := conn.(*tls.Conn)
	if encrypted {
		conn = session.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		return context.WithValue(ctx, socketKey{}, socket{tcp, encrypted})
	}
	return ctx
}

// resetOnClose holds even if this process is killed.
func (s socket) resetOnClose() { _ = s.SetLinger(0) }

func (s socket) closeInOrder() { _ = s.SetLinger(-1) }

// badRecord is 32 bytes of TLS application data that cannot be decrypted.
const badRecord = "\x17\x03\x03\x00\x20" + "this answer is cut off, not done"

// breakOff needs more than a reset under TLS, where nginx takes that for an orderly end too.
func (s socket) breakOff() {
	if s.encrypted {
		_ = s.SetWriteDeadline(time.Now().Add(time.Second))
		if _, err := s.Write([]byte(badRecord)); err == nil {
			s.closeInOrder() // A reset could overtake the record.
		}
	}
	_ = s.Close()
}

func (u *unframed) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s, ok := r.Context().Value(socketKey{}).(socket)
		if !ok || r.ProtoAtLeast(1, 1) {
			next.ServeHTTP(w, r)
			return
		}
		s.resetOnClose()
		u.sockets.Store(s, nil)
		defer u.sockets.Delete(s)
		whole := false
		defer func() { // A handler cuts its answer off with a panic.
			if whole {
				s.closeInOrder()
			} else {
				s.breakOff()
			}
		}()
		next.ServeHTTP(w, r)
		whole = http.NewResponseController(w).Flush() == nil
	})
}

// breakOff ends the answers that are under way.
func (u *unframed) breakOff() {
	var all sync.WaitGroup
	for s := range u.sockets.Range {
		all.Go(s.(socket).breakOff)
	}
	all.Wait()
}
