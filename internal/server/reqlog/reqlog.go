// Package reqlog records each HTTP or SSH request that has ended: it counts the request in the
// metrics and among the busiest names, and writes its line in the log.
package reqlog

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/refkeeper/refkeeper/internal/auth/access"
	"github.com/refkeeper/refkeeper/internal/base/fault"
	"github.com/refkeeper/refkeeper/internal/base/metrics"
	"github.com/refkeeper/refkeeper/internal/base/trace"
)

// maxText limits the length of each logged text that a client controls.
const maxText = 1 << 10

// Transport is the protocol that carried a request.
type Transport string

// The transports.
const (
	HTTP Transport = "http"
	SSH  Transport = "ssh"
)

// Kind is what a request is for.
type Kind string

// The kinds of request. Over SSH an advertisement is part of its fetch or push.
const (
	Advertise Kind = "advertise"
	Fetch     Kind = "fetch"
	Push      Kind = "push"
	LFS       Kind = "lfs"
	API       Kind = "api"
	Web       Kind = "web"
	Ops       Kind = "ops"
	Other     Kind = "other"
)

// Log records requests. It is safe for concurrent use.
type Log struct {
	Logger  *slog.Logger
	Busiest *Busiest

	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
}

// New registers the metrics of requests in m. That can be done only once, so all ports of a process share one Log.
func New(logger *slog.Logger, m *metrics.Registry) Log {
	l := Log{
		Logger:   logger,
		Busiest:  &Busiest{newRanking(), newRanking()},
		requests: m.Counter("requests_total", "Requests that have ended.", "transport", "kind", "status", "outcome"),
		seconds:  m.Seconds("request_seconds", "Time from a request's start to its end.", "transport", "kind"),
	}
	l.initFailureSeries(HTTP, []Kind{Advertise, Fetch, Push, LFS, API, Web, Ops}, []int{
		http.StatusOK, http.StatusCreated, http.StatusPartialContent, // The failure came after the status was sent.
		http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusInsufficientStorage,
	})
	l.initFailureSeries(SSH, []Kind{Fetch, Push, LFS, Other}, []int{0, 1})
	return l
}

// initFailureSeries starts each series of failed requests at zero. Prometheus sees no
// increase in a series that first appears at 1, so an alert would miss that failure.
func (l Log) initFailureSeries(transport Transport, kinds []Kind, statuses []int) {
	for _, kind := range kinds {
		for _, status := range statuses {
			l.requests.WithLabelValues(string(transport), string(kind), strconv.Itoa(status), string(metrics.Failed))
		}
	}
}

// Request is what a port knows about a request that has ended.
type Request struct {
	Transport Transport
	Kind      Kind
	Address   string
	// Line is the HTTP method and path, or the SSH command. It is logged as "asked".
	Line string
	// Status is the HTTP status, or the SSH command's exit status.
	Status int
	// Routine marks a request that is expected to fail, and is logged only at the debug level.
	Routine bool
}

// Record counts and logs a request. ctx must carry the request's trace.
func (l Log) Record(ctx context.Context, request Request) {
	traced := trace.From(ctx)
	notes := traced.Notes()
	took := time.Since(traced.Began)
	outcome := outcomeOf(request.Status, notes)
	l.requests.WithLabelValues(string(request.Transport), string(request.Kind), strconv.Itoa(request.Status), string(outcome)).Inc()
	l.seconds.WithLabelValues(string(request.Transport), string(request.Kind)).Observe(took.Seconds())
	l.Busiest.add(request, notes)

	level := slog.LevelInfo
	switch {
	case request.Routine, outcome == metrics.OK && !notes.IsWrite && notes.Content == "":
		level = slog.LevelDebug
	case outcome == metrics.Failed:
		level = slog.LevelWarn
	}
	if !l.Logger.Enabled(ctx, level) {
		return
	}
	line := []slog.Attr{
		slog.String("request", traced.ID), slog.String("transport", string(request.Transport)), slog.String("kind", string(request.Kind)),
		slog.String("user", notes.User), slog.String("credential", notes.Credential), slog.String("address", request.Address),
		slog.String("repository", redactAndTruncate(notes.Repository)), slog.String("asked", redactAndTruncate(request.Line)),
		slog.Int("status", request.Status), slog.String("outcome", string(outcome)),
		slog.Float64("duration_ms", float64(took.Microseconds())/1000), slog.Int64("bytes", notes.Sent),
	}
	if notes.Content != "" {
		line = append(line, slog.String("sent", string(notes.Content)))
	}
	if notes.Err != nil {
		line = append(line, slog.String("error", redactAndTruncate(notes.Err.Error())))
	}
	l.Logger.LogAttrs(ctx, level, "request", line...)
}

func outcomeOf(status int, notes trace.Notes) metrics.Outcome {
	switch {
	case notes.Err == nil && status < http.StatusBadRequest:
		return metrics.OK
	case notes.Err == nil && status < http.StatusInternalServerError:
		return metrics.Refused
	case notes.Refused, fault.CodeOf(notes.Err).IsRefusal():
		return metrics.Refused
	case notes.ClientGone:
		return metrics.Abandoned
	}
	return metrics.Failed
}

// redactAndTruncate removes tokens before it truncates, because part of a token might not be recognized.
func redactAndTruncate(text string) string {
	text = access.Redact(text)
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText], "") + "..."
	}
	return text
}
