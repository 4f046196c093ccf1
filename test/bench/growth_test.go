package bench

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/bench/load"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

func peak(s *harness.Server) string { return fmt.Sprint(s.PeakMemory()>>20, " MiB") }

// follow fetches a branch again and again, as a build machine does.
func follow(r load.Remote, ref string) load.Work {
	var have []string
	return func(ctx context.Context) error {
		refs, err := r.Poll(ctx, ref)
		if err == nil {
			_, err = r.Fetch(ctx, ref, have...)
		}
		have = []string{"have " + refs[ref]}
		return err
	}
}

func BenchmarkFiveMinutes(b *testing.B) {
	s := harness.Start(b, harness.Options{})
	r := remote(s, "bench/busy")
	fleet := pushers(32, r)
	run(b, 0, load.Pushes(fleet...)...)
	var fetched atomic.Int64
	reader := follow(r, fleet[0].Ref)
	clients := append(load.Pushes(fleet...), func(ctx context.Context) error {
		fetched.Add(1)
		return reader(ctx)
	})
	var rates []float64
	for range 5 {
		minute := run(b, time.Minute, clients...)
		rates = append(rates, float64(int64(len(minute.Latencies))-fetched.Swap(0))/minute.Elapsed.Seconds())
	}
	report(b, "pushes a second in each minute: %.0f; the fifth is %.0f%% of the first; peak memory %s", rates, 100*rates[4]/rates[0], peak(s))
	for _, p := range fleet {
		run(b, 0, p.Push) // Push fails unless the last acknowledged push is advertised.
	}
}

func BenchmarkManyRefs(b *testing.B) {
	s, sizes := harness.Start(b, harness.Options{}), []int{100, 100_000, 1_000_000}
	var pushes, polls []func() float64
	for _, size := range sizes {
		name := fmt.Sprint("bench/refs-", size)
		client := remote(s, name).Pusher("main")
		run(b, 0, client.Push)
		client.Blind = true
		push := harness.Push{Pack: gittest.Pack(object.SHA1)}
		for i := range size - 1 {
			push.Commands = append(push.Commands, harness.Command{Ref: fmt.Sprintf("refs/changes/%07d", i), New: client.Tip})
		}
		took := seconds(func() { s.Remote(name, object.SHA1).MustPush(push) })
		report(b, "%d refs went in by one push in %.2f s; peak memory %s", size, took, peak(s))
		pushes = append(pushes, func() float64 { return run(b, *roundTime/2, client.Push).Rate() })
		polls = append(polls, reads(b, func(ctx context.Context) error {
			_, err := client.Poll(ctx, client.Ref)
			return err
		}))
	}
	report(b, "at %d refs: %.0f pushes a second without the advertisement, and %.0f polls", sizes, alternatingMedians(pushes...), alternatingMedians(polls...))
}

func BenchmarkManyRepositories(b *testing.B) {
	const repositories = 10_000
	empty, full := harness.Start(b, harness.Options{}), harness.Start(b, harness.Options{})
	client, held := load.NewClient(), len(full.Holdings())
	for i := range repositories {
		r := load.Remote{Client: client, URL: remote(full, fmt.Sprint("bench/repo-", i)).URL}
		run(b, 0, r.Pusher("main").Push)
	}
	client.CloseIdleConnections()
	time.Sleep(time.Second)
	report(b, "after pushes to %d repositories: peak memory %s, %d more descriptors, %d goroutines",
		repositories, peak(full), len(full.Holdings())-held, len(full.QuitWithStacks()))
	empty.Stop()
	start := func(s *harness.Server) func() float64 {
		return func() float64 {
			var again *harness.Server
			defer func() { again.Stop() }()
			return 1000 * seconds(func() { again = harness.Start(b, s.Options) })
		}
	}
	times := alternatingMedians(start(full), start(empty))
	report(b, "start-up takes %.0f ms, and %.0f ms with none", times[0], times[1])
}

// The cache is smaller than the larger repository.
func BenchmarkLargePushes(b *testing.B) {
	for _, files := range []int{2, 16} {
		const fileSize = 128 << 20
		git := harness.NewGit(b, 2).Init(object.SHA1)
		git.Run("config", "core.bigFileThreshold", "1m")
		git.Run("config", "core.compression", "0")
		for i := range files {
			var data bytes.Buffer
			_, _ = io.CopyN(&data, rand.Reader, fileSize) // Neither side can fail.
			git.Commit(fmt.Sprint("file", i), data.String())
			if err := os.Remove(filepath.Join(git.Dir, fmt.Sprint("file", i))); err != nil {
				b.Fatal(err)
			}
		}
		transfer(b, git, fmt.Sprint(files*fileSize>>20, " MiB of files"))
	}
}

func BenchmarkLongHistories(b *testing.B) {
	for _, commits := range []int{5000, 50_000} {
		transfer(b, generate(b, commits), fmt.Sprint(commits, " commits"))
	}
}

// BenchmarkImport measures a real repository, given by -repository.
func BenchmarkImport(b *testing.B) { transfer(b, history(b), "the history") }

// transfer pushes a repository, kills the server, deletes its cache, and clones.
func transfer(b *testing.B, source harness.Git, what string) {
	const name = "bench/import"
	first := harness.Start(b, harness.Options{Args: []string{"--cache-size", "1GiB"}})
	pushed := seconds(func() { source.Run("push", "--quiet", "--mirror", remote(first, name).URL) })
	pushPeak := peak(first)
	first.Kill()
	if err := os.RemoveAll(first.CacheDir()); err != nil {
		b.Fatal(err)
	}
	second := harness.Start(b, first.Options)
	defer second.Stop()
	var clone harness.Git
	cloned := seconds(func() { clone = mirror(b, remote(second, name).URL) })
	clone.Run("fsck", "--connectivity-only")
	if clone.Run("for-each-ref") != source.Run("for-each-ref") {
		b.Fatal("the clone has other refs")
	}
	report(b, "%s: push %.1f s with a peak of %s; cold clone %.1f s with a peak of %s", what, pushed, pushPeak, cloned, peak(second))
}

func BenchmarkStampede(b *testing.B) {
	const clients = 200
	s, source := harness.Start(b, harness.Options{}), history(b)
	r, branch := remote(s, "bench/wanted"), source.Run("symbolic-ref", "HEAD")
	source.Run("push", "--quiet", "--mirror", r.URL)
	command(b, s, "repo", "compact", "--full", "bench/wanted")
	stampede := func(n int, depth func(int) int) {
		var busy atomic.Int32
		all := make([]load.Work, n)
		for i := range all {
			all[i] = func(ctx context.Context) error {
				_, err := r.Fetch(ctx, branch, fmt.Sprint("deepen ", depth(i)))
				if err != nil && strings.Contains(err.Error(), http.StatusText(http.StatusTooManyRequests)) {
					busy.Add(1)
					return nil
				}
				return err
			}
		}
		hits := metric(b, s, responseHits)
		elapsed := run(b, 0, all...).Elapsed
		shared := int(metric(b, s, responseHits) - hits)
		built := n - shared - int(busy.Load())
		report(b, "%d clones took %.1f s: %d packs built, %d told to retry; peak memory %s", n, elapsed.Seconds(), built, busy.Load(), peak(s))
	}
	stampede(clients, func(int) int { return 1 })
	stampede(clients, func(i int) int { return 2 + i })
	stampede(2*clients, func(i int) int { return 2 + clients + i })
}
