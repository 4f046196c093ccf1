package sshd

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/refkeeper/refkeeper/internal/access"
	"github.com/refkeeper/refkeeper/internal/backoff"
	"github.com/refkeeper/refkeeper/internal/store"
)

const (
	maxSessionsEach = 32
	// pingsPerStall is how often a live client is made to speak within the stall timeout.
	pingsPerStall = 3
	// lastWord is how long a client has to hang up by itself when the server stops.
	lastWord = time.Second
)

// connection is a client that has proved its key.
type connection struct {
	*Server
	conn *ssh.ServerConn
	// hangUp ends it, and all its commands.
	hangUp context.CancelFunc
}

// serve cuts the connection off when ctx ends, and winds it down when accepting does.
func (s *Server) serve(ctx, accepting context.Context, socket net.Conn) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = socket.Close() })

	conn, channels, requests, err := s.handshake(accepting, socket)
	if err != nil {
		return // Health checks and scanners would fill the log.
	}
	c := &connection{s, conn, hangUp}
	running.Go(func() { ssh.DiscardRequests(requests) }) // That refuses remote forwarding.
	running.Go(func() { c.ping(ctx) })
	c.serveChannels(ctx, accepting, channels)
}

// ping tells a dead client from one whose git is busy, as it is while it compresses
// a pack or runs a hook. It also keeps the routers on the way from forgetting us.
func (c *connection) ping(ctx context.Context) {
	for backoff.Sleep(ctx, c.config.Stall/pingsPerStall) == nil {
		_, _, _ = c.conn.SendRequest("keepalive@openssh.com", true, nil) // Without an answer the socket times out.
	}
}

// serveChannels returns when the connection and all its sessions have ended.
func (c *connection) serveChannels(ctx, accepting context.Context, channels <-chan ssh.NewChannel) {
	ended, open := make(chan struct{}), 0
	stopping, idleFor := accepting.Done(), c.config.Stall
	idle := time.AfterFunc(idleFor, c.hangUp)
	defer idle.Stop()
	for channels != nil || open > 0 {
		select {
		case <-stopping:
			stopping, idleFor = nil, lastWord
		case <-ended:
			open--
		case asked, alive := <-channels:
			if !alive {
				channels = nil
				c.hangUp()
				continue
			}
			if !c.makeRoom(asked, open, stopping == nil) {
				continue
			}
			open++
			go func() {
				c.serveSession(ctx, asked)
				<-c.sessions
				ended <- struct{}{}
			}()
		}
		if idle.Stop(); open == 0 {
			idle.Reset(idleFor)
		}
	}
}

// makeRoom takes one of the server's sessions, or refuses the channel.
func (c *connection) makeRoom(asked ssh.NewChannel, open int, stopping bool) bool {
	reason, message, class := ssh.ResourceShortage, "too many commands are running: try again shortly", store.ErrUnavailable
	switch {
	case asked.ChannelType() != "session":
		reason, message, class = ssh.Prohibited, "Refkeeper serves Git, and forwards nothing", access.ErrForbidden
	case stopping:
		message = "the server is shutting down"
	case open < maxSessionsEach:
		select {
		case c.sessions <- struct{}{}:
			return true
		default:
		}
	}
	message = c.turnAway(c.conn.RemoteAddr(), "open "+asked.ChannelType(), message, classed{errors.New(message), class})
	_ = asked.Reject(reason, message) // The client may have gone.
	return false
}

// classed puts an error in a class without changing its words.
type classed struct {
	error
	class error
}

func (c classed) Unwrap() error { return c.class }
