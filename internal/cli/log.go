package cli

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"
)

// minSecret is the length of the shortest secret that is redacted. Redacting a short token such as "admin" would
// garble the log, and so reveal the token.
const minSecret = 8

type logOptions struct{ format, level string }

func (o *logOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.format, "log-format", "text", "write the log as `text|json`")
	flags.StringVar(&o.level, "log-level", "info", "log at least this `LEVEL`: debug, info, warn or error")
}

// newLogger returns a logger that redacts the secrets from every string and error.
func (o *logOptions) newLogger(w io.Writer, secrets ...string) (*slog.Logger, error) {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError}
	level, known := levels[strings.ToLower(strings.TrimSpace(o.level))]
	if !known {
		return nil, fmt.Errorf("--log-level must be debug, info, warn or error, not %q", o.level)
	}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: redacting(secrets)}
	switch strings.ToLower(strings.TrimSpace(o.format)) {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--log-format must be text or json, not %q", o.format)
}

func redacting(secrets []string) func([]string, slog.Attr) slog.Attr {
	return func(_ []string, a slog.Attr) slog.Attr {
		if a.Value.Kind() != slog.KindString && a.Value.Kind() != slog.KindAny {
			return a
		}
		for _, secret := range secrets {
			if text := a.Value.String(); len(secret) >= minSecret && strings.Contains(text, secret) {
				a = slog.String(a.Key, strings.ReplaceAll(text, secret, "REDACTED"))
			}
		}
		return a
	}
}
