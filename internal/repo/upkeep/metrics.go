package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/refkeeper/refkeeper/internal/base/metrics"
)

// The kinds of job, as the metrics name them.
const (
	taskMerge  = "merge"
	taskRepack = "repack"
	taskDerive = "derive"
	taskSweep  = "sweep"
)

// Overtaken is the outcome of a job whose result other upkeep made useless.
const Overtaken metrics.Outcome = "overtaken"

type jobMetrics struct {
	ended   *prometheus.CounterVec
	seconds *prometheus.HistogramVec
	freed   prometheus.Counter
}

// Export registers upkeep's metrics in registry. It may be called only before the first use.
func (u *Upkeep) Export(registry *metrics.Registry) {
	u.metrics = jobMetrics{
		ended:   registry.Counter("upkeep_jobs_total", "Upkeep jobs that have ended.", "task", "outcome"),
		seconds: registry.Histogram("upkeep_seconds", "Time that a job ran.", prometheus.ExponentialBuckets(1e-3, 4, 12), "task"),
		freed:   registry.Counter("upkeep_freed_bytes_total", "Bytes that sweeps deleted.").WithLabelValues(),
	}
	for _, task := range []string{taskMerge, taskRepack, taskDerive, taskSweep} {
		for _, outcome := range []metrics.Outcome{metrics.OK, Overtaken, metrics.Abandoned, metrics.Failed} {
			u.metrics.ended.WithLabelValues(task, string(outcome))
		}
	}
	registry.WatchQueue("upkeep_light", u.light.Load)
	registry.WatchQueue("upkeep_heavy", u.heavy.Load)
	registry.WatchQueue("upkeep_asked", u.requested.Load)
	registry.Watch(func(scrape metrics.Scrape) {
		round := u.LastRound()
		scrape.Gauge("damaged_repositories", "Repositories that the cluster's last patrol found damaged, or without their names.", float64(round.Damaged))
		scrape.Flag("sweeps_paused", "1 if this node or the cluster's last patrol could not sweep, because of the clock, a lost retention period or the store.", round.SweepsPaused)
	})
}

// observe records a job that has ended in the metrics. A job that found nothing to do is not recorded.
func (u *Upkeep) observe(task string, began time.Time, freed int64, err error) {
	outcome := metrics.Failed
	switch {
	case err == nil:
		outcome = metrics.OK
	case errors.Is(err, ErrOvertaken):
		outcome = Overtaken
	case errors.Is(err, context.Canceled):
		outcome = metrics.Abandoned
	}
	u.metrics.ended.WithLabelValues(task, string(outcome)).Inc()
	u.metrics.seconds.WithLabelValues(task).Observe(time.Since(began).Seconds())
	u.metrics.freed.Add(float64(freed))
}
