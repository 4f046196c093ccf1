package bench

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/test/bench/load"
)

var roundRequests = flag.Int("requests", 300, "the most requests in a round of requests that differ")

const (
	// The servers are in this order wherever they are compared.
	ours, stock = 0, 1
	// sizeLimit is the goal for the size of any answer, as a multiple of stock git's.
	sizeLimit = 1.4
)

// differingWork is a workload in which no two requests are alike.
type differingWork struct {
	// id names the sub-benchmark.
	id, name string
	needed   float64
	request  func(*walk, []string) (fetch, bool)
}

var differingWorks = []differingWork{
	{"depth-1", "Depth-1 clone", 15, (*walk).shallowClone},
	{"behind-50", "Fetch from 50 commits behind", 5, (*walk).fiftyBehind},
	{"blob-none", "Clone with blob:none", 3, (*walk).bloblessClone},
	{"ten-blobs", "Ten blobs by id", 6, (*walk).tenBlobs},
	{"full", "Full clone", 2, (*walk).fullClone},
}

type differingRow struct {
	row
	// sizes has, for each request, the size of Refkeeper's pack divided by that of stock git's.
	sizes []float64
}

func (r differingRow) meanSize() float64 {
	var sum float64
	for _, size := range r.sizes {
		sum += size
	}
	return sum / float64(len(r.sizes))
}

// compareDiffering runs each workload as a sub-benchmark.
func compareDiffering(b *testing.B, stages []*testbed) (rows []differingRow) {
	for _, w := range differingWorks {
		requests := newWalk(stages[ours].source, w.request) // With -count, each run goes on where the last one ended.
		b.Run(w.id, func(b *testing.B) {
			c := contest{b, stages, requests}
			r := c.measure()
			r.work = work{name: w.name, needed: w.needed}
			rows = append(rows, r)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(r.ratio(ours), "times-stock-git")
			b.ReportMetric(slices.Max(r.sizes), "largest-size-ratio")
			if *profiles != "" {
				c.profile()
			}
		})
	}
	return rows
}

func differingTable(title string, servers []gitServer, rows []differingRow) string {
	var lines [][]string
	for _, r := range rows {
		lines = append(lines, append(r.cells(), fmt.Sprint(len(r.sizes)), fmt.Sprintf("%.2f", r.meanSize()), fmt.Sprintf("%.2f", slices.Max(r.sizes))))
	}
	largest := fmt.Sprintf("Largest size ratio (limit %v)", sizeLimit)
	return markdown(append(headings(title, servers), "Requests", "Mean size ratio", largest), lines)
}

// contest sends the same requests to every server, and none of them twice.
type contest struct {
	b        *testing.B
	stages   []*testbed
	requests *walk
}

func (c contest) measure() (r differingRow) {
	node := c.stages[ours].node
	hits := metric(c.b, node, responseHits)
	warmUp := c.take()
	for _, s := range c.stages {
		c.serve(s, []fetch{warmUp}, 0)
	}
	// Shares are left over for the checked answers, for commits that have no request, and for a profile.
	most := min(*roundRequests, c.requests.remaining()/(*rounds+2))
	samples := make([][]float64, len(c.stages))
	for range *rounds {
		rates, sizes := c.round(c.peek(most))
		for i, rate := range rates {
			samples[i] = append(samples[i], rate)
		}
		r.sizes = append(r.sizes, sizes...)
		s, sample := c.stages[ours], c.take()
		sample.check(c.b, s.source, sample.download(c.b, s.readOnly(), s.branch))
	}
	if cached := metric(c.b, node, responseHits) - hits; cached != 0 {
		c.b.Fatalf("%v answers came from the cache of responses", cached)
	}
	for _, rates := range samples {
		r.rates = append(r.rates, median(rates))
	}
	return r
}

// round lets stock git answer as many of the requests as it can in a round's time. Each other server then
// answers exactly those. It returns the rate of each server, and the size ratio of each answer.
func (c contest) round(requests []fetch) (rates, sizes []float64) {
	rates = make([]float64, len(c.stages))
	packs := make([][]load.Pack, len(c.stages))
	packs[stock], rates[stock] = c.serve(c.stages[stock], requests, *roundTime)
	requests = requests[:len(packs[stock])]
	c.requests.discard(len(requests))
	for i, s := range c.stages {
		if i != stock {
			packs[i], rates[i] = c.serve(s, requests, 0)
		}
	}
	for i, f := range requests {
		got, baseline := packs[ours][i], packs[stock][i]
		// To a client that has something, stock git may send more than it must.
		if f.have == "" && got.Objects < baseline.Objects {
			c.b.Fatalf("the answer to %+v has %d objects, and stock git's has %d", f, got.Objects, baseline.Objects)
		}
		sizes = append(sizes, float64(got.Bytes)/float64(baseline.Bytes))
	}
	return rates, sizes
}

// serve returns the answers to the requests that were begun within the limit, or to all if that is zero.
func (c contest) serve(s *testbed, requests []fetch, limit time.Duration) (packs []load.Pack, rate float64) {
	r := s.readOnly()
	packs = make([]load.Pack, len(requests))
	made, elapsed, err := load.Each(c.b.Context(), limit, readers, len(requests), func(ctx context.Context, i int) (err error) {
		packs[i], err = requests[i].send(ctx, r, s.branch)
		return err
	})
	if err != nil {
		c.b.Fatalf("%s: %v", s.name, err)
	}
	return packs[:made], float64(made) / elapsed.Seconds()
}

// profile profiles Refkeeper alone, on requests that it has not seen. Its part of a round is too short for that.
func (c contest) profile() {
	const most = 2000
	s, requests := c.stages[ours], c.peek(most)
	profile(c.b, s.node, func(limit time.Duration) {
		packs, _ := c.serve(s, requests, limit)
		c.requests.discard(len(packs))
	})
}

func (c contest) peek(n int) []fetch {
	requests := c.requests.peek(n)
	if len(requests) == 0 {
		c.b.Fatal("the first-parent line is too short: use fewer rounds or a longer history")
	}
	return requests
}

func (c contest) take() fetch {
	f := c.peek(1)[0]
	c.requests.discard(1)
	return f
}
