package sshd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/keepalive"
	"github.com/refkeeper/refkeeper/internal/base/trace"
	"github.com/refkeeper/refkeeper/internal/server/reqlog"
	"github.com/refkeeper/refkeeper/internal/service/receive"
	"github.com/refkeeper/refkeeper/internal/service/upload"
)

// Command is a command that a client may run, with the line "Program OWNER/NAME Operation".
type Command struct {
	Program string
	// Operation is empty except for git-lfs-authenticate.
	Operation string
	// Level is the access to the repository that the command needs.
	Level access.Level

	kind  reqlog.Kind
	serve func(*session, context.Context) error
}

// Commands lists the commands that are served.
func Commands() []Command {
	return []Command{
		{"git-upload-pack", "", access.Read, reqlog.Fetch, (*session).uploadPack},
		{"git-upload-archive", "", access.Read, reqlog.Fetch, (*session).uploadArchive},
		{"git-receive-pack", "", access.Write, reqlog.Push, (*session).receivePack},
		{"git-lfs-authenticate", "download", access.Read, reqlog.LFS, (*session).authenticateLFS},
		{"git-lfs-authenticate", "upload", access.Write, reqlog.LFS, (*session).authenticateLFS},
	}
}

func (s *session) run(ctx context.Context, line string) error {
	if err := s.authenticate(ctx); err != nil {
		return err
	}
	if strings.TrimSpace(line) == "" {
		s.writeStderr(fmt.Sprintf("Hello, %s. Your key works. Refkeeper has no shell: use git, with git@HOST:OWNER/NAME.", s.caller.User))
		return nil
	}
	command, name, err := parseCommand(line)
	if err != nil {
		return err
	}
	s.command = command
	s.name = name
	return command.serve(s, ctx)
}

// authorize checks access for a command that changes the repository. It may replace a former name.
func (s *session) authorize(ctx context.Context) (err error) {
	if err := s.authenticate(ctx); err != nil {
		return err
	}
	s.name, err = s.caller.Admit(ctx, s.config.Repos, s.name, s.command.Level)
	return err
}

// open returns the repository as the caller may see it, for a command that reads.
func (s *session) open(ctx context.Context) (*access.View, error) {
	if err := s.authenticate(ctx); err != nil {
		return nil, err
	}
	return s.caller.Open(ctx, s.config.Repos, s.name)
}

func (s *session) uploadConnection(ctx context.Context) upload.Connection {
	return upload.Connection{
		Open:    func() (*access.View, error) { return s.open(ctx) },
		Version: s.version, MaxRequestSize: s.config.Receive.MaxRequestSize,
		In: s.in, Out: countingWriter{s.out, s.trace},
	}
}

// countingWriter counts what is written in a request's trace.
type countingWriter struct {
	keepalive.Flusher
	request *trace.Request
}

func (w countingWriter) Write(p []byte) (int, error) {
	n, err := w.Flusher.Write(p)
	w.request.AddSent(n)
	return n, err
}

func (s *session) uploadPack(ctx context.Context) error {
	return s.config.Upload.ServeConnection(ctx, s.uploadConnection(ctx))
}

func (s *session) uploadArchive(ctx context.Context) error {
	return s.config.Upload.Archive(ctx, s.uploadConnection(ctx))
}

func (s *session) receivePack(ctx context.Context) error {
	address := receive.Address{Name: s.name}
	err := s.authorize(ctx)
	if err == nil {
		err = s.config.Receive.Advertise(ctx, s.name, s.caller, string(s.conn.ClientVersion()), s.out)
	}
	if err == nil {
		err = s.out.Flush()
	}
	if err != nil {
		return err
	}
	if _, err := s.in.Peek(1); errors.Is(err, io.EOF) {
		return nil // The client sends nothing if, for example, its pre-push hook fails.
	}
	if err := s.authorize(ctx); err != nil {
		return err
	}
	address.Site, _ = httpURL(s.config.HTTPURL, s.conn.LocalAddr(), s.conn.RemoteAddr()) // Without one, the push prints no link.
	return s.config.Receive.ReceiveStream(ctx, s.name, s.caller, address, s.in, s.out)
}
