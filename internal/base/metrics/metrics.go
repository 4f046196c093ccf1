// Package metrics holds one process's metrics, for Prometheus and for the status page.
// Each package adds its own to a Registry. Every label takes its values from a fixed set.
package metrics

import (
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/refkeeper/refkeeper/internal/base/buildinfo"
)

const prefix = "refkeeper_"

// Registry is safe for concurrent use. Its methods take a name without the prefix.
type Registry struct {
	Began time.Time

	own     *prometheus.Registry
	handler func() http.Handler
}

// New returns a registry that has no metrics yet.
func New() *Registry {
	m := &Registry{Began: time.Now(), own: prometheus.NewRegistry()}
	m.handler = sync.OnceValue(func() http.Handler {
		process := prometheus.NewRegistry()
		process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), watcher(reportBuild))
		return promhttp.HandlerFor(prometheus.Gatherers{m.own, process}, promhttp.HandlerOpts{})
	})
	return m
}

func reportBuild(s Scrape) {
	s.labels = prometheus.Labels{"version": buildinfo.Version(), "goversion": runtime.Version()}
	s.Gauge("build_info", "Always 1. The labels give the version of Refkeeper, and that of Go which built it.", 1)
}

// ServeHTTP answers a scrape, with the Go runtime's and the process's figures too. It sends no request to the store or
// to another process.
func (m *Registry) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.handler().ServeHTTP(w, r) }

// Outcome is how a request or a job ended.
type Outcome string

// These outcomes are common to requests and jobs.
const (
	OK Outcome = "ok"
	// Refused is the request's fault, and Failed the server's.
	Refused Outcome = "refused"
	Failed  Outcome = "failed"
	// Abandoned means that the caller gave up before the end.
	Abandoned Outcome = "abandoned"
)

// Counter registers a counter with these labels. A series appears when it is first used.
func (m *Registry) Counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(m.own).NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
}

// Histogram registers a histogram whose buckets have these upper bounds.
func (m *Registry) Histogram(name, help string, bounds []float64, labels ...string) *prometheus.HistogramVec {
	return promauto.With(m.own).NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: bounds}, labels)
}

// Seconds registers a histogram of durations from 50 µs to about 100 s.
func (m *Registry) Seconds(name, help string, labels ...string) *prometheus.HistogramVec {
	return m.Histogram(name, help, prometheus.ExponentialBuckets(50e-6, 2, 22), labels...)
}

// Watch calls read at each scrape. It is for values that their owner already keeps.
func (m *Registry) Watch(read func(Scrape)) { m.own.MustRegister(watcher(read)) }

// WatchQueue reports at each scrape how many jobs of a queue are running and waiting.
func (m *Registry) WatchQueue(name string, load func() (running, waiting int)) {
	m.Watch(func(s Scrape) {
		running, waiting := load()
		s = s.With("queue", name)
		s.Gauge("queue_running", "Jobs that are running.", float64(running))
		s.Gauge("queue_waiting", "Jobs that are waiting for a slot.", float64(waiting))
	})
}

// watcher is a Prometheus collector. It declares no metrics in advance, so they may differ between scrapes.
type watcher func(Scrape)

func (watcher) Describe(chan<- *prometheus.Desc)       {}
func (w watcher) Collect(out chan<- prometheus.Metric) { w(Scrape{out: out}) }

// Scrape receives the current values of watched metrics.
type Scrape struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

// With returns a Scrape whose metrics have this label and no other.
func (s Scrape) With(label, value string) Scrape {
	return Scrape{s.out, prometheus.Labels{label: value}}
}

// Counter reports a value that only grows.
func (s Scrape) Counter(name, help string, value float64) {
	s.add(prometheus.CounterValue, name, help, value)
}

// Gauge reports a value that may rise and fall.
func (s Scrape) Gauge(name, help string, value float64) {
	s.add(prometheus.GaugeValue, name, help, value)
}

// Flag reports a gauge that is 1 if a condition holds, and otherwise 0.
func (s Scrape) Flag(name, help string, holds bool) {
	value := 0.0
	if holds {
		value = 1
	}
	s.Gauge(name, help, value)
}

func (s Scrape) add(kind prometheus.ValueType, name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, nil, s.labels), kind, value)
}
