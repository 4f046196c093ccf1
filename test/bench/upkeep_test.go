package bench

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/refkeeper/refkeeper/test/bench/load"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// repeat makes each client's work consist of n requests.
func repeat(n int, clients []load.Work) []load.Work {
	for i, work := range clients {
		clients[i] = func(ctx context.Context) (err error) {
			for range n {
				if err = work(ctx); err != nil {
					break
				}
			}
			return err
		}
	}
	return clients
}

// diskUsage is the MiB that the files under dir take, without any cache.
func diskUsage(b *testing.B, dir string) (mebibytes float64) {
	err := filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() == "cache" {
			return filepath.SkipDir
		}
		if err == nil {
			mebibytes += float64(info.Sys().(*syscall.Stat_t).Blocks) * 512 / (1 << 20)
		}
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	return mebibytes
}

// coldClone times a clone from a server that has just started without a cache.
func coldClone(b *testing.B, store, name string) func() float64 {
	return func() float64 {
		if err := os.RemoveAll(filepath.Join(store, "cache")); err != nil {
			b.Fatal(err)
		}
		s := harness.Start(b, harness.Options{Store: store})
		defer s.Stop()
		return seconds(func() { mirror(b, remote(s, name).URL) })
	}
}

// A repository should not get slower with age, given only automatic upkeep and one sweep.
func BenchmarkLongLife(b *testing.B) {
	const name, clients, each = "bench/old", 32, 3125
	old := harness.Start(b, harness.Options{})
	fleet := pushers(clients, remote(old, name))
	elapsed := run(b, 0, repeat(each, load.Pushes(fleet...))...).Elapsed
	clone := verify(b, remote(old, name).URL, fleet)
	swept := seconds(func() { command(b, old, "repo", "gc", name, "--retain", "0s") })
	old.Stop()
	clone.Run("gc", "--quiet")
	inStore, afterGC := diskUsage(b, old.Options.Store), diskUsage(b, clone.Dir)
	report(b, "%d pushes took %.0f s, and the sweep %.1f s", clients*each, elapsed.Seconds(), swept)
	report(b, "the store takes %.0f MiB, %.2f times the %.0f MiB after git gc", inStore, inStore/afterGC, afterGC)

	fresh := harness.Start(b, harness.Options{})
	clone.Run("push", "--quiet", "--mirror", remote(fresh, name).URL)
	command(b, fresh, "repo", "compact", name, "--full")
	fresh.Stop()
	times := alternatingMedians(coldClone(b, old.Options.Store, name), coldClone(b, fresh.Options.Store, name))
	report(b, "a cold clone takes %.2f s, %.2f times the %.2f s of a fresh import", times[0], times[0]/times[1], times[1])
}

func BenchmarkForks(b *testing.B) {
	s := harness.Start(b, harness.Options{})
	post := func(path, name string) {
		if response := s.API(http.MethodPost, path, fmt.Sprintf(`{"name":%q}`, name)); response.Status != http.StatusCreated {
			b.Fatal(response)
		}
	}
	source := history(b)
	for _, name := range []string{"bench/forked", "bench/alone"} {
		source.Run("push", "--quiet", "--mirror", remote(s, name).URL)
		command(b, s, "repo", "compact", name, "--full")
	}
	post("/repos", "bench/empty")
	forks := func(name string) func() float64 {
		each := 1000 / *rounds
		return func() float64 {
			return seconds(func() {
				for range each {
					post("/repos/"+name+"/fork", "forks/"+harness.UniqueName())
				}
			}) * 1000 / float64(each)
		}
	}
	times := alternatingMedians(forks("bench/forked"), forks("bench/empty"))
	report(b, "a fork takes %.2f ms, %.2f times the %.2f ms for an empty repository", times[0], times[0]/times[1], times[1])

	rate := func(name string) func() float64 {
		client := pushers(1, remote(s, name))[0]
		return func() float64 { return run(b, *roundTime, client.Push).Rate() }
	}
	rates := alternatingMedians(rate("bench/forked"), rate("bench/alone"))
	report(b, "with 1,000 forks the source takes %.0f pushes a second, %.2f times the %.0f without", rates[0], rates[0]/rates[1], rates[1])
}
