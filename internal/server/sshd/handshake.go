package sshd

import (
	"context"
	"errors"
	"net"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/refkeeper/refkeeper/internal/access"
)

const (
	// maxKeysOffered leaves room for an agent that holds many.
	maxKeysOffered = 20
	// provenKey names, among a connection's permissions, the key that signed.
	provenKey = "key"
)

// handshake takes any user name: the key alone says who is calling.
func (s *Server) handshake(ctx context.Context, socket net.Conn) (*ssh.ServerConn, <-chan ssh.NewChannel, <-chan *ssh.Request, error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.Stall)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	config := &ssh.ServerConfig{
		ServerVersion:           "SSH-2.0-Refkeeper",
		MaxAuthTries:            maxKeysOffered,
		PublicKeyAuthAlgorithms: ssh.SupportedAlgorithms().PublicKeyAuths,
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return s.admit(ctx, socket.RemoteAddr(), key.Marshal())
		},
	}
	config.AddHostKey(s.hostKey.Load().Signer)
	return ssh.NewServerConn(watchedSocket{socket, s.config.Stall}, config)
}

// admit is asked before the client has proved that it holds the key. The library
// keeps only the permissions of the key that it does prove.
func (s *Server) admit(ctx context.Context, client net.Addr, key []byte) (*ssh.Permissions, error) {
	switch _, err := s.node.Credentials.AuthenticateKey(ctx, key); {
	case err == nil:
		return &ssh.Permissions{Extensions: map[string]string{provenKey: string(key)}}, nil
	case errors.Is(err, access.ErrUnauthenticated), ctx.Err() != nil:
		return nil, err
	default:
		message := s.turnAway(client, "sign in", "refkeeper: the server cannot look up keys now: try again shortly", err)
		return nil, &ssh.BannerError{Err: err, Message: message + "\r\n"}
	}
}

// watchedSocket gives each read and write a deadline. The errors of setting one
// say only that the socket is closed, as the read or write will.
type watchedSocket struct {
	net.Conn
	stall time.Duration
}

func (w watchedSocket) Read(p []byte) (int, error) {
	_ = w.SetReadDeadline(time.Now().Add(w.stall))
	return w.Conn.Read(p)
}

func (w watchedSocket) Write(p []byte) (int, error) {
	_ = w.SetWriteDeadline(time.Now().Add(w.stall))
	return w.Conn.Write(p)
}
