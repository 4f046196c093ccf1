package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"github.com/refkeeper/refkeeper/internal/server"
)

type portOptions struct {
	listen, certFile, keyFile string
	trustedProxies            []string
}

func (o *portOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8080", "the address to serve on")
	flags.StringVar(&o.certFile, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&o.keyFile, "tls-key", "", "the PEM `FILE` with the certificate's private key")
	flags.StringSliceVar(&o.trustedProxies, "trusted-proxy", nil, "take clients' addresses from the X-Forwarded-For of proxies in this `CIDR`; may be repeated")
}

func (o *portOptions) open(ctx context.Context, log *slog.Logger) (port server.Port, err error) {
	if (o.certFile == "") != (o.keyFile == "") {
		return port, errors.New("--tls-cert and --tls-key go together")
	}
	port.Proxies, err = server.ParseProxies(o.trustedProxies)
	if err != nil {
		return port, fmt.Errorf("--trusted-proxy: %w", err)
	}
	if o.certFile != "" {
		if port.TLS, err = server.LoadTLS(o.certFile, o.keyFile, log); err != nil {
			return port, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return port, fmt.Errorf("%w: choose another address with --listen", err)
	}
	port.TCPListener = listener.(*net.TCPListener)
	return port, nil
}

// parsePublicURL drops a final slash, and leaves "" as it is.
func parsePublicURL(typed string) (string, error) {
	if typed == "" {
		return "", nil
	}
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(typed), "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("--public-url must be like https://git.example.com, without a user or a query")
	}
	return u.String(), nil
}
