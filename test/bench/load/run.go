package load

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Work is one request of one client.
type Work func(context.Context) error

// Result holds the latency of each request of a Run, and the total time.
type Result struct {
	Elapsed time.Duration
	// Latencies are sorted.
	Latencies []time.Duration
}

// Run has each client repeat its work, at least once, until the time is up. The
// first error stops them all.
func Run(ctx context.Context, limit time.Duration, clients ...Work) (Result, error) {
	group, ctx := errgroup.WithContext(ctx)
	start, latencies := time.Now(), make([][]time.Duration, len(clients))
	for i, work := range clients {
		group.Go(func() error {
			for {
				began := time.Now()
				if err := work(ctx); err != nil {
					return err
				}
				latencies[i] = append(latencies[i], time.Since(began))
				if time.Since(start) >= limit {
					return nil
				}
			}
		})
	}
	err := group.Wait()
	return Result{time.Since(start), slices.Sorted(slices.Values(slices.Concat(latencies...)))}, err
}

// Each has several clients make the requests numbered from 0 to count-1, in order and once each. It begins no
// request after the time is up, unless limit is zero. It returns how many were made, and how long they took.
func Each(ctx context.Context, limit time.Duration, clients, count int, request func(context.Context, int) error) (int, time.Duration, error) {
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	var taken atomic.Int64
	for range clients {
		group.Go(func() error {
			for {
				i := int(taken.Add(1)) - 1
				if i >= count {
					return nil
				}
				if err := request(ctx, i); err != nil {
					return err
				}
				if limit > 0 && time.Since(start) >= limit {
					return nil
				}
			}
		})
	}
	err := group.Wait()
	return min(int(taken.Load()), count), time.Since(start), err
}

// Rate returns the number of requests per second.
func (r Result) Rate() float64 { return float64(len(r.Latencies)) / r.Elapsed.Seconds() }

// Percentile is the latency that p percent of the requests were within.
func (r Result) Percentile(p int) time.Duration {
	return r.Latencies[(len(r.Latencies)*p+99)/100-1]
}

// Pushes returns the Push method of each pusher.
func Pushes(pushers ...*Pusher) []Work {
	work := make([]Work, len(pushers))
	for i, p := range pushers {
		work[i] = p.Push
	}
	return work
}
