package bench

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/test/bench/load"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

var largeObjects = flag.Int("objects", 5_000_000, "how many objects ManyObjects generates")

// BenchmarkManyObjects reports the peak memory of the server's own process in each phase. One process takes the
// push and repacks. Another, which begins with an empty cache, serves all the reads.
func BenchmarkManyObjects(b *testing.B) {
	const name, branch, behind = "bench/large", "refs/heads/main", 5
	var project load.Project
	took := seconds(func() { project = load.Generate(*largeObjects) })
	if len(project.Commits) <= behind {
		b.Fatal("-objects is too small")
	}
	report(b, "generated %d objects with %d commits, in a pack of %s, in %.1f s", project.Objects, len(project.Commits), mebibytes(int64(len(project.Pack))), took)
	tip, old := project.Commits[len(project.Commits)-1], project.Commits[len(project.Commits)-1-behind]

	s := harness.Start(b, harness.Options{})
	var lines [][]string
	phase := func(title, goal string, work func()) {
		resetPeakMemory(b, s)
		took := seconds(work)
		lines = append(lines, []string{title, fmt.Sprintf("%.2f s", took), peak(s), goal})
	}
	phase("Push", "", func() {
		s.Remote(name, object.SHA1).MustPush(harness.Push{Commands: []harness.Command{{Ref: branch, New: tip}}, Pack: project.Pack})
	})
	project.Pack = nil
	phase("Repack", "", func() { repackOnce(b, s, name) })
	s.Stop()
	must(b, os.RemoveAll(s.CacheDir()))
	took = seconds(func() { s = harness.Start(b, s.Options) })
	lines = append(lines, []string{"Restart", fmt.Sprintf("%.2f s", took), peak(s), ""})

	serve := func(id, title string, work func(b *testing.B)) {
		b.Run(id, func(b *testing.B) {
			phase(title, "Under 1024 MiB", func() { work(b) })
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(s.PeakMemory()>>20), "peak-MiB")
		})
	}
	clone := func(flags ...string) func(*testing.B) {
		return func(b *testing.B) { cloneBare(b, remote(s, name).URL, tip.String(), flags...) }
	}
	serve("file", "One file by API", func(b *testing.B) {
		if response := s.For(b).Get("/api/v1/repos/" + name + "/raw/" + project.Path); !bytes.Equal(response.Body, project.Content) {
			b.Fatal(response)
		}
	})
	serve("depth-1", "git clone --depth=1", clone("--depth=1"))
	serve("behind-5", "A fetch from 5 commits behind", func(b *testing.B) {
		objects, err := remote(s, name).Fetch(b.Context(), branch, "have "+old.String())
		if needed := behind * load.ObjectsPerCommit; err != nil || objects < needed {
			b.Fatalf("got %d of %d objects: %v", objects, needed, err)
		}
	})
	serve("full", "git clone", clone())
	fmt.Print(markdown([]string{"Phase", "Time", "Peak memory", "Goal"}, lines))
}

// cloneBare clones with stock git, which checks that it got all that it needs, and deletes the clone.
func cloneBare(b *testing.B, url, tip string, flags ...string) {
	git := harness.NewGit(b, 2)
	defer os.RemoveAll(git.Dir)
	git.Run(append([]string{"clone", "--quiet", "--bare", url, "."}, flags...)...)
	if head := git.Run("rev-parse", "HEAD"); head != tip {
		b.Fatalf("the clone is at %s, not %s", head, tip)
	}
}
