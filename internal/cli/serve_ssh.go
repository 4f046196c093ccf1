package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/server"
	"github.com/refkeeper/refkeeper/internal/server/sshd"
	"github.com/refkeeper/refkeeper/internal/sshkey"
	"github.com/refkeeper/refkeeper/internal/store"
)

type sshOptions struct {
	listen, keyFile string
	maxConnections  int

	imported *sshkey.Private // Nil without keyFile.
}

func (o *sshOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.listen, "ssh-listen", "", "serve SSH too, on this `ADDRESS`, such as :2222")
	flags.StringVar(&o.keyFile, "ssh-host-key", "", "set the host key of all nodes to the private key in this `FILE`, such as an old server's")
	flags.IntVar(&o.maxConnections, "ssh-max-connections", 1024, "the most SSH connections, and commands, at once")
}

func (o *sshOptions) check() (err error) {
	switch {
	case o.maxConnections <= 0:
		return errors.New("--ssh-max-connections must be above zero")
	case o.keyFile == "":
		return nil
	case o.listen == "":
		return errors.New("--ssh-host-key needs --ssh-listen")
	}
	if o.imported, err = readKey(o.keyFile, os.Stdin, sshkey.ParsePrivate); err != nil {
		return fmt.Errorf("--ssh-host-key: %w", err)
	}
	return nil
}

// startSSH serves until --drain-delay after ctx ends, or until stop is called, which waits for running commands.
func (o *serveOptions) startSSH(ctx context.Context, n *node.Node, web server.Port, stdout io.Writer, log *slog.Logger) (stop func(), err error) {
	if o.ssh.listen == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.ssh.listen)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --ssh-listen", err)
	}
	key, err := sshd.HostKey(ctx, n.Store, o.ssh.imported)
	switch {
	case errors.Is(err, store.ErrCorrupt): // A repair needs the HTTP port.
		log.Error("SSH connections are refused until there is a host key", "error", err)
		fmt.Fprintf(stdout, "SSH is at %s, but refuses connections: %v\n", listener.Addr(), err)
	case err != nil:
		return nil, errors.Join(err, listener.Close())
	default:
		fmt.Fprintf(stdout, "SSH is at %s, with the host key %s\n", listener.Addr(), sshkey.Public{Wire: key.PublicKey().Marshal()}.Fingerprint())
	}
	n.Config.SSHPort = listener.Addr().(*net.TCPAddr).Port
	scheme, _, _ := strings.Cut(web.URL(), "://")
	config := sshd.Config{
		WebURL:         cmp.Or(o.PublicURL, scheme+"://"+web.Addr().String()),
		MaxConnections: o.ssh.maxConnections, Stall: time.Duration(o.stall), Grace: time.Duration(o.grace),
	}
	serving, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Duration(o.drainDelay), cancel) })
	var running sync.WaitGroup
	running.Go(func() { sshd.New(n, key, config, log).Run(serving, listener) })
	return func() {
		cancel()
		running.Wait()
	}, nil
}
