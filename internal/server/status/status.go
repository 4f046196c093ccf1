// Package status computes the figures of a node's status page from its metrics. A Monitor samples the
// metrics for the charts and builds a Report, which package web shows.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/refkeeper/refkeeper/internal/base/buildinfo"
	"github.com/refkeeper/refkeeper/internal/base/metrics"
	"github.com/refkeeper/refkeeper/internal/base/units"
	"github.com/refkeeper/refkeeper/internal/ledger/tier"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/server/reqlog"
	"github.com/refkeeper/refkeeper/internal/store/metered"
)

// clusterTimeout keeps a member that does not respond from holding up the rest of the page.
const clusterTimeout = 5 * time.Second

// Monitor keeps the history of a node's metrics. It is safe for concurrent use.
type Monitor struct {
	// Location is where the store is, as the operator wrote it.
	Location string
	// Format returns the version of the storage format that the node writes.
	Format func() manifest.Version
	// StoreErr says why the store cannot write, or returns nil.
	StoreErr func() error
	Metrics  *metrics.Registry
	Busiest  *reqlog.Busiest
	// Tier is nil without the ledger tier.
	Tier *tier.Store
	// Bucket is the node's store if that is in a bucket, and otherwise nil.
	Bucket *metered.Store

	mu      sync.Mutex
	samples []sample
}

// Report is all that the page shows.
type Report struct {
	Problem error
	// BucketProblem says what is wrong with the bucket, if there is one.
	BucketProblem error
	SweepsPaused  bool
	Facts         []fact
	Cluster       *clusterStatus
	Charts        statusCharts
	Busiest       []figureTable
	Tables        []figureTable
}

type fact struct{ Name, Value string }

// clusterStatus is the state of the ledger tier. Problem is set if part of it could not be read.
type clusterStatus struct {
	tier.Cluster
	Self    tier.NodeStatus
	Problem error
	Lag     []fact
}

// Report returns the current figures. It reads the store only to try the bucket, and for the state of the ledger tier.
func (m *Monitor) Report(ctx context.Context) Report {
	report := Report{Problem: m.StoreErr()}
	switch {
	case m.Tier != nil:
		report.BucketProblem = probeBucket(ctx, m.Tier.Admin().Bucket)
		report.Cluster = readClusterStatus(ctx, m.Tier, report.BucketProblem == nil)
		if lag := report.Cluster.Self.Lag; report.BucketProblem == nil && lag != nil && lag.Problem != "" {
			report.BucketProblem = errors.New("it answers reads, but the last drain to it failed")
		}
	case m.Bucket != nil:
		report.BucketProblem = cmp.Or(probeBucket(ctx, m.Bucket), describeFailedWrite(m.Bucket.FailedWrite()))
	}
	now := m.Metrics.Read()
	report.Charts = drawCharts(append(m.history(), sampleOf(now)), m.Tier != nil)
	report.Busiest = busiestTables(m.Busiest)
	report.Tables = statusTables(now)
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	report.Facts = []fact{
		{"Version", buildinfo.Version()},
		{"Store", m.Location},
		{"Store format", fmt.Sprint(m.Format())},
		{"Uptime", strings.TrimSpace(humanize.RelTime(m.Metrics.Began, now.At.Add(time.Second), "", ""))},
		{"Pushes accepted", formatInteger(now.Sum("pushes_total", outcome("accepted")))},
		{"Pointer swaps that another writer won", formatInteger(now.Sum("swaps_total", outcome("lost")))},
		{"Mean batch size", formatDecimal(now.Histogram("batch_size").Mean())},
		{"Memory", formatBytes(float64(memory.Sys - memory.HeapReleased))},
		{"Damaged repositories at the last patrol", formatInteger(now.Sum("damaged_repositories"))},
	}
	report.SweepsPaused = now.Sum("sweeps_paused") > 0
	return report
}

func readClusterStatus(ctx context.Context, tier *tier.Store, bucketAnswers bool) *clusterStatus {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	c := &clusterStatus{Problem: errors.New("it is stored in the bucket, which is failing")}
	if bucketAnswers {
		c.Cluster, c.Problem = tier.Admin().Cluster(ctx)
	}
	c.Self = tier.NodeStatus()
	c.Lag = []fact{{"Drain lag", "Unknown"}}
	if lag := c.Self.Lag; lag != nil { // The node knows the lag even while the bucket is down, when it matters most.
		c.Lag = []fact{
			{"Drain lag", formatSeconds(lag.Age.Seconds())},
			{"Not yet in the bucket", fmt.Sprintf("%s, %s of at most %s", units.Count(lag.Changes, "change"), units.Size(lag.Bytes), units.Size(lag.Limit))},
		}
	}
	return c
}

func outcome(value metrics.Outcome) metrics.Label {
	return metrics.Label{Name: "outcome", Value: string(value)}
}

// noValue is shown in place of a figure for which there is no data.
const noValue = "–"

func formatInteger(n float64) string { return humanize.Comma(int64(n)) }
func formatBytes(n float64) string   { return units.Size(n).String() }

// formatDecimal keeps three significant digits, or all the digits before the point if there are more.
func formatDecimal(n float64) string {
	switch {
	case math.IsNaN(n):
		return noValue
	case n == 0 || n >= 100:
		return formatInteger(math.Round(n))
	}
	scale := math.Pow(10, 2-math.Floor(math.Log10(n)))
	return humanize.Ftoa(math.Round(n*scale) / scale)
}

func formatPercent(n float64) string { return withUnit(n, "%") }

func formatSeconds(n float64) string {
	switch {
	case n > 0 && n < 10e-6:
		return "<0.01\u00a0ms"
	case n < 1:
		return withUnit(n*1000, "\u00a0ms")
	}
	return withUnit(n, "\u00a0s")
}

func withUnit(n float64, unit string) string {
	if math.IsNaN(n) {
		return noValue
	}
	return formatDecimal(n) + unit
}
