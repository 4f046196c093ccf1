package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// opsPort is --ops-listen. While that is off, its methods do nothing.
type opsPort struct {
	address  string
	listener net.Listener
	server   *http.Server
}

func (o *opsPort) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.address, "ops-listen", "", "serve /healthz, /readyz, /metrics and /debug/pprof/ to anyone, on this `ADDRESS` (default off)")
}

func (o *opsPort) listen(ctx context.Context) (err error) {
	if o.address == "" {
		return nil
	}
	if o.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", strings.TrimSpace(o.address)); err != nil {
		return fmt.Errorf("%w: choose another address with --ops-listen", err)
	}
	return nil
}

// serve goes on until close.
func (o *opsPort) serve(handler http.Handler, stdout io.Writer, log *slog.Logger) {
	if o.listener == nil {
		return
	}
	o.server = &http.Server{
		Handler: handler, ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go o.server.Serve(o.listener) //nolint:errcheck // It ends with close.
	fmt.Fprintf(stdout, "Health and metrics are at http://%s\n", o.listener.Addr())
}

// close drops errors, since nothing is lost with this port.
func (o *opsPort) close() {
	if o.server != nil {
		_ = o.server.Close()
	}
	if o.listener != nil {
		_ = o.listener.Close()
	}
}
