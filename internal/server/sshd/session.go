package sshd

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/git/protocol"
	"github.com/refkeeper/refkeeper/internal/repo"
	"github.com/refkeeper/refkeeper/internal/server/reqlog"
	"github.com/refkeeper/refkeeper/internal/service/disclose"
)

const (
	bufferSize = 32 << 10
	// silenceFactor is the number of stall timeouts for which a live client may send no data. Git sends
	// nothing while its pre-push hook uploads to LFS, or while it builds or indexes a pack.
	silenceFactor = 60
	// keyRecheckInterval is how long a command runs before its key is looked up again.
	keyRecheckInterval = 2 * time.Second
	// maxDiscardTime limits how long a client may go on sending after its request was answered.
	maxDiscardTime = 5 * time.Second
)

// session runs one command.
type session struct {
	*connection
	channel ssh.Channel
	in      *bufio.Reader
	out     *bufio.Writer
	trace   *trace.Request
	version protocol.Version
	// terminal reports that the client's terminal is in raw mode, so a line must end in CRLF.
	terminal bool
	// hasInput reports that the client has begun to send a request.
	hasInput atomic.Bool

	// command and name are set once the command line has been parsed.
	command Command
	name    repo.Name

	caller          access.Caller
	authenticatedAt time.Time
}

// serveSession runs one command. It returns when the client has closed the channel, which shows that
// the client has received the whole response.
func (c *connection) serveSession(ctx context.Context, newChannel ssh.NewChannel) {
	channel, requests, err := newChannel.Accept()
	if err != nil {
		return
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	s := &session{connection: c, channel: channel, command: Command{kind: reqlog.Other}}
	ctx, s.trace = trace.Begin(ctx)
	s.in = bufio.NewReaderSize(s, bufferSize)
	s.out = bufio.NewWriterSize(s, bufferSize)
	stop := s.hangUpAfter(c.config.Stall, "start a command")
	line, started := s.awaitCommand(requests)
	stop()
	if !started {
		return
	}
	running.Go(func() {
		s.finish(ctx, line, s.run(ctx, line))
		defer s.hangUpAfter(c.config.Stall, "close its session")()
		<-ctx.Done()
	})
	ssh.DiscardRequests(requests)
}

// awaitCommand handles a session's requests until one starts a command. line is empty if the client
// asks for a shell.
func (s *session) awaitCommand(requests <-chan *ssh.Request) (line string, started bool) {
	for request := range requests {
		var exec struct{ Line string }
		var variable struct{ Name, Value string }
		granted := false
		switch request.Type {
		case "env":
			granted = ssh.Unmarshal(request.Payload, &variable) == nil && variable.Name == "GIT_PROTOCOL"
			if granted {
				s.version = protocol.ParseVersion(variable.Value)
			}
		case "pty-req": // No terminal is allocated, but a refusal would be shown before the "Hello" message, or in its place.
			s.terminal = true
			granted = true
		case "shell":
			started = true
		case "exec":
			started = ssh.Unmarshal(request.Payload, &exec) == nil
		}
		_ = request.Reply(granted || started, nil)
		if started { // The error of Reply is ignored: if the client has gone, requests is closed.
			return exec.Line, true
		}
	}
	return "", false
}

// authenticate looks up the connection's key for each command, and again during a command, since the
// key may be removed or expire while the connection is open.
func (s *session) authenticate(ctx context.Context) error {
	if time.Since(s.authenticatedAt) < keyRecheckInterval {
		return nil
	}
	lookedUp := time.Now()
	caller, err := s.config.Credentials.AuthenticateKey(ctx, []byte(s.conn.Permissions.Extensions[keyExtension]))
	if errors.Is(err, access.ErrUnauthenticated) && !errors.Is(err, access.ErrDisabled) {
		return fault.New(fault.Unauthenticated, "your key was removed, or has expired")
	}
	if err != nil {
		return err
	}
	caller.Request = s.trace.ID
	caller.Address = hostOf(s.conn.RemoteAddr())
	s.trace.SetCaller(caller.User, caller.Credential)
	s.caller = caller
	s.authenticatedAt = lookedUp
	return nil
}

// finish logs a command's outcome, and sends it to the client. It ignores errors, which mean that the
// client has gone.
func (s *session) finish(ctx context.Context, line string, err error) {
	s.trace.Fail(err)
	var exit struct{ Status uint32 }
	_ = s.out.Flush()
	if err != nil && ctx.Err() == nil {
		s.writeStderr(s.trace.AppendID("refkeeper: " + disclose.Error(s.trace, err).Error()))
	}
	if err != nil {
		exit.Status = 1
	}
	s.requests.Record(ctx, reqlog.Request{
		Transport: reqlog.SSH, Kind: s.command.kind, Address: hostOf(s.conn.RemoteAddr()), Line: line, Status: int(exit.Status),
		Routine: strings.HasPrefix(line, "git-lfs-transfer "), // git-lfs always tries that first.
	})
	_ = s.channel.CloseWrite()
	_, _ = s.channel.SendRequest("exit-status", false, ssh.Marshal(exit))
	if s.hasInput.Load() {
		s.discardInput()
	}
	_ = s.channel.Close()
}

// discardInput reads until the client closes its input. Before it reads a response, git sends its first
// haves or its whole pack, and go-git closes its input. If the channel closed meanwhile, they would report
// a broken pipe and not the response.
func (s *session) discardInput() {
	defer time.AfterFunc(maxDiscardTime, func() { _ = s.channel.Close() }).Stop()
	defer s.hangUpAfter(maxDiscardTime+s.config.Stall, "close its session")()
	_, _ = io.Copy(io.Discard, s.channel)
}

// writeStderr writes a line to the client's standard error.
func (s *session) writeStderr(line string) {
	defer s.hangUpAfter(s.config.Stall, "read the response")()
	end := "\n"
	if s.terminal {
		end = "\r\n"
	}
	_, _ = s.channel.Stderr().Write([]byte(protocol.OneLine(line) + end))
}

func (s *session) Read(p []byte) (int, error) {
	defer s.hangUpAfter(silenceFactor*s.config.Stall, "send its request")()
	n, err := s.channel.Read(p)
	if n > 0 {
		s.hasInput.Store(true)
	}
	return n, err
}

func (s *session) Write(p []byte) (int, error) {
	defer s.hangUpAfter(s.config.Stall, "read the response")()
	return s.channel.Write(p)
}

// hangUpAfter closes the connection unless stop is called within limit. action names, for the log, what the client is
// expected to do. A single channel cannot be closed without the client's cooperation.
func (s *session) hangUpAfter(limit time.Duration, action string) (stop func() bool) {
	return time.AfterFunc(limit, func() {
		s.log.Warn("an SSH client stalled (see --stall-timeout)", "request", s.trace.ID, "failed_to", action)
		s.hangUp()
	}).Stop
}
