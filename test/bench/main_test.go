// Package bench measures real server processes. Each benchmark times the things
// that it compares in one run, taking turns, and reports medians and their ratio.
// Run them with "make bench".
package bench

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/bench/load"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

var (
	rounds    = flag.Int("rounds", 5, "how many rounds to take the median of")
	roundTime = flag.Duration("round-time", 2*time.Second, "how long a round of load lasts")
)

func TestMain(m *testing.M) { harness.Main(m) }

func remote(s *harness.Server, name string) load.Remote {
	return load.Remote{Client: load.NewClient(), URL: s.Remote(name, object.SHA1).GitURL()}
}

// pushers returns n pushers that are spread over the remotes, each with a new branch.
func pushers(n int, remotes ...load.Remote) (all []*load.Pusher) {
	prefix := harness.UniqueName()
	for i := range n {
		all = append(all, remotes[i%len(remotes)].Pusher(fmt.Sprint(prefix, "/", i)))
	}
	return all
}

func run(b *testing.B, limit time.Duration, clients ...load.Work) load.Result {
	b.Helper()
	result, err := load.Run(b.Context(), limit, clients...)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

// verify clones the repository with stock git, and checks that it has every acknowledged push.
func verify(b *testing.B, url string, pushers []*load.Pusher) harness.Git {
	b.Helper()
	clone := mirror(b, url)
	clone.Run("fsck", "--connectivity-only")
	refs := clone.Refs()
	for _, p := range pushers {
		if refs[p.Ref] != p.Tip.String() {
			b.Fatalf("%s is at %q, but the push of %s was acknowledged", p.Ref, refs[p.Ref], p.Tip)
		}
	}
	return clone
}

func mirror(b *testing.B, url string) harness.Git {
	b.Helper()
	git := harness.NewGit(b, 2)
	git.Run("clone", "--quiet", "--mirror", url, ".")
	return git
}

func command(b *testing.B, s *harness.Server, args ...string) {
	b.Helper()
	if result := s.Command(args...); result.Code != 0 {
		b.Fatal(result)
	}
}

// alternatingMedians runs the measures alternately for several rounds, and returns the median of each.
func alternatingMedians(measures ...func() float64) []float64 {
	samples := make([][]float64, len(measures))
	for range *rounds {
		for i, measure := range measures {
			samples[i] = append(samples[i], measure())
		}
	}
	medians := make([]float64, len(measures))
	for i := range samples {
		medians[i] = median(samples[i])
	}
	return medians
}

func median[T cmp.Ordered](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func seconds(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

// report prints one line of results, which the testing package would cut short.
func report(b *testing.B, format string, args ...any) {
	fmt.Printf("%s: %s\n", b.Name(), fmt.Sprintf(format, args...))
}
