package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// AdminToken is the token of every server that does not generate its own.
const AdminToken = "end-to-end-admin-token-0123456789"

// Options say how to start a server. The zero value is a new, empty store.
type Options struct {
	// Store is a directory or a URL.
	Store string
	// Args are more flags for "serve", and Env is more variables.
	Args, Env []string
	// OwnToken leaves REFKEEPER_ADMIN_TOKEN unset.
	OwnToken bool
	// NoFlags leaves out --store and --listen. Env must then name a loopback address.
	NoFlags bool
	// Program is the path of the program to run, if that is not the current one.
	Program string
}

// Server is a server process, as one test sees it.
type Server struct {
	*process
	Client
	// Options are those that it was started with, and name its store.
	Options Options
	ended   bool
}

// Start starts a server on a free port. When the test ends, the server must stop
// cleanly on SIGTERM, and its log must hold no race report and no panic.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	o.Store = cmp.Or(o.Store, filepath.Join(t.TempDir(), "store"))
	p, err := o.spawn(cmp.Or(o.Program, Binary(t)), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := newServer(t, p, o)
	t.Cleanup(func() {
		if !s.ended {
			s.Stop()
		}
		if t.Failed() {
			log := s.Log()
			t.Logf("the end of the log of %s:\n%s", s.URL, log[max(0, len(log)-2000):])
		}
	})
	return s
}

func (o Options) spawn(binary, dir string) (*process, error) {
	args, env := []string{"serve"}, o.Env
	if !o.NoFlags {
		args = append(args, "--store", o.Store, "--listen", "127.0.0.1:0")
	}
	if !o.OwnToken {
		env = append([]string{"REFKEEPER_ADMIN_TOKEN=" + AdminToken}, env...)
	}
	return spawn(binary, dir, append(args, o.Args...), env)
}

func newServer(t testing.TB, p *process, o Options) *Server {
	client := Client{t: t, URL: p.printed(servingLine), Token: cmp.Or(p.PrintedToken(), AdminToken)}
	return &Server{process: p, Client: client, Options: o}
}

// shared is the server of the tests that need none of their own.
var shared struct {
	once    sync.Once
	process *process
	options Options
	err     error
}

// Shared returns a server with the default settings that other tests use at the
// same time. A test must not stop it, and should keep to repositories of its own.
func Shared(t testing.TB) *Server {
	t.Helper()
	binary := Binary(t)
	shared.once.Do(func() {
		shared.options.Store = filepath.Join(runDir, "store")
		shared.process, shared.err = shared.options.spawn(binary, runDir)
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	before := len(shared.process.Log())
	t.Cleanup(func() {
		if err := crashIn(shared.process.Log()[before:]); err != nil {
			t.Error("while this test ran, the shared server had", err)
		}
	})
	return newServer(t, shared.process, shared.options)
}

func stopShared() error {
	if shared.process == nil {
		return nil
	}
	return shared.process.stop()
}

// CacheDir is where a server with an embedded store keeps its cache by default.
func (s *Server) CacheDir() string { return filepath.Join(s.Options.Store, "cache") }

// Command runs one of the program's client commands against the server.
func (s *Server) Command(args ...string) Result {
	s.t.Helper()
	return Refkeeper(s.t, s.clientEnv(), args...)
}

// CommandOnTerminal is Command with a terminal as standard input, which already holds the typed text.
func (s *Server) CommandOnTerminal(typed string, args ...string) Result {
	s.t.Helper()
	return OnTerminal(s.t, typed, s.clientEnv(), args...)
}

func (s *Server) clientEnv() []string {
	return []string{"REFKEEPER_URL=" + s.URL, "REFKEEPER_TOKEN=" + s.Token}
}

// Signal sends a signal and does not wait.
func (s *Server) Signal(signal os.Signal) {
	s.t.Helper()
	if err := s.cmd.Process.Signal(signal); err != nil {
		s.t.Fatal(err)
	}
}

// Stop sends SIGTERM and waits for a clean exit.
func (s *Server) Stop() {
	s.t.Helper()
	s.end(s.stop())
}

// Wait waits for a clean exit after a Signal.
func (s *Server) Wait() {
	s.t.Helper()
	s.end(cmp.Or(s.awaitCleanExit(), crashIn(s.Log())))
}

// Kill sends SIGKILL and waits for the exit.
func (s *Server) Kill() {
	s.t.Helper()
	s.kill()
	s.end(crashIn(s.Log()))
}

// QuitWithStacks ends the server with SIGQUIT, and returns the stacks of its goroutines.
func (s *Server) QuitWithStacks() []string {
	s.t.Helper()
	log := s.Log()
	s.Signal(syscall.SIGQUIT)
	s.end(cmp.Or(s.awaitExit(), crashIn(log)))
	return strings.Split(s.Log()[len(log):], "\ngoroutine ")[1:]
}

func (s *Server) end(err error) {
	s.t.Helper()
	s.ended = true
	if err != nil {
		s.t.Error(err)
	}
}
