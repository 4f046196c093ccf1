package ssh

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func TestNodesShareOneHostKey(t *testing.T) {
	t.Parallel()
	bucket := s3test.MinIO(t).Bucket(t)
	options := harness.Options{Store: bucket.URL(), Env: bucket.Env()}.WithSSH()
	first, second := harness.Start(t, options), harness.Start(t, options)
	u := newUser(t, first)
	tip := u.publish(object.SHA1, 1).Run("rev-parse", "HEAD")
	u.SSH = harness.NewSSH(t, second, u.key) // With the known_hosts that the first one filled.
	equal(t, "main", u.clone(2, "team/app").Run("rev-parse", "HEAD"), tip)

	old := harness.NewKey(t)
	first.Stop()
	options.Args = append(options.Args, "--ssh-host-key", old.File)
	equal(t, "the imported key", harness.Start(t, options).HostKeyFingerprint(), ssh.FingerprintSHA256(old.PublicKey()))
	check(t, os.WriteFile(u.key.KnownHosts, []byte("refkeeper "+read(t, old.PublicFile)), 0o600))
	harness.Eventually(t, func() error {
		if greeting := u.Try(nil, ""); greeting.Code != 0 {
			time.Sleep(250 * time.Millisecond)
			return errors.New(greeting.String())
		}
		return nil
	})

	fails(t, harness.Refkeeper(t, nil, "serve", "--listen", "127.0.0.1:0", "--ssh-listen", "127.0.0.1:0", "--ssh-host-key", old.PublicFile), "this is a public key")
}

func TestShutdownWaitsForCommands(t *testing.T) {
	t.Parallel()
	gate := harness.NewStoreGate(t)
	large, commit := harness.LargePush("main")
	s, _ := gate.StartCold(harness.Options{}.WithSSH(), large)
	u, tip := newUser(t, s), commit.ID.String()
	idle, g, cloned := u.dial(), u.git(2), make(chan harness.Result, 1)
	gate.Close()
	go func() { cloned <- g.Try("clone", s.SSHURL("team/app"), ".") }()
	gate.AwaitArrival()
	s.Signal(syscall.SIGTERM)
	_ = idle.Wait()
	gate.Open()
	harness.Succeeds(t, <-cloned)
	equal(t, "main", g.Run("rev-parse", "HEAD"), tip)
	s.Wait()
}

func TestShutdownCutsOffInTheEnd(t *testing.T) {
	t.Parallel()
	s := start(t, "--shutdown-timeout", "100ms", "--stall-timeout", "1h")
	startCommand(t, newUser(t, s).dial(), "git-receive-pack team/app", nil)
	s.Stop()
	mentions(t, s.Log(), "cut off the SSH commands")
}

// startCommand starts a command, sends it a request, and reads only the first byte of the response.
func startCommand(t *testing.T, client *ssh.Client, line string, request []byte) {
	t.Helper()
	session, err := client.NewSession()
	check(t, err)
	in, err := session.StdinPipe()
	check(t, err)
	out, err := session.StdoutPipe()
	check(t, err)
	check(t, session.Start(line))
	_, err = in.Write(request)
	check(t, err)
	_, err = out.Read(make([]byte, 1))
	check(t, err)
}

func TestStalls(t *testing.T) {
	t.Parallel()
	s := start(t, "--stall-timeout", "4s")
	u := newUser(t, s)
	g := u.publish(object.SHA1, 1)
	tip := g.Commit("large", randomData(overWindow))
	g.Run("push", "origin", "main")

	silent, err := net.Dial("tcp", s.SSHAddress())
	check(t, err)
	defer silent.Close()
	idle, full := u.dial(), u.dial()
	startCommand(t, full, "git-upload-pack team/app", harness.Packets("want "+tip+" side-band-64k", harness.Flush, "done"))

	// Git sends nothing during its pre-push hook, in which LFS uploads. That does not count as a stall.
	hooks := filepath.Dir(harness.Script(t, "pre-push", "sleep 5"))
	g.Run("-c", "core.hooksPath="+hooks, "push", "origin", "main:slow")

	_, err = io.Copy(io.Discard, silent)
	check(t, err)
	_, _ = idle.Wait(), full.Wait()
	s.AwaitLog(t, "read the response")
}

func TestNoUserAndNoAddressHoldsEveryConnection(t *testing.T) {
	t.Parallel()
	s := start(t, "--ssh-max-connections", "8", "--stall-timeout", "1h")
	ana, bobsKey := newUser(t, s), harness.NewKey(t)
	s.AddKey(bobsKey, api.NewCredential{User: "bob", Grants: []api.Grant{{Repo: "team/*", Access: "read"}}})
	var running []*ssh.Client
	for range 4 {
		client := ana.dial()
		startCommand(t, client, "git-receive-pack team/app", nil)
		running = append(running, client)
	}
	if _, err := running[0].NewSession(); err == nil {
		t.Fatal("a fifth command was let in")
	} else {
		mentions(t, err.Error(), "the user ana has used up their share of SSH commands")
	}
	late := ana.dial()
	elsewhere := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
	for range 8 {
		silent, err := elsewhere.Dial("tcp", s.SSHAddress())
		check(t, err)
		defer silent.Close()
	}
	mentions(t, harness.NewSSH(t, s, bobsKey).Try(nil, "").Stderr, "Hello, bob")

	for _, client := range running {
		client.Close()
	}
	startCommand(t, late, "git-receive-pack team/app", nil) // It has waited, and was not refused.
	late.Close()
}

func TestBounds(t *testing.T) {
	t.Parallel()
	s := start(t, "--ssh-max-connections", "1", "--max-request-size", "1KiB")
	u := newUser(t, s)
	client := u.dial()
	startCommand(t, client, "git-receive-pack team/app", nil)
	if _, err := client.NewSession(); err == nil {
		t.Fatal("a second command was let in")
	} else {
		mentions(t, err.Error(), "no room for more SSH commands")
	}
	fails(t, u.Try(nil, "", "-o", "ConnectTimeout=1"), "timed out")
	client.Close()

	harness.Eventually(t, func() error {
		if result := u.Try(nil, ""); result.Code != 0 {
			return errors.New(result.String())
		}
		return nil
	})
	s.Remote("team/app", object.SHA1).Create()
	fails(t, u.Try(harness.Packets(strings.Repeat("x", 2000)), "git-upload-pack team/app"), "--max-request-size")
}
