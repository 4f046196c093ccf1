package bench

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/test/bench/load"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

const readers = 4

// work is one workload, and so one row of the comparison.
type work struct {
	name string
	// needed is the goal, if there is one, as a multiple of stock git's speed.
	needed float64
	// repeated is true if a server may answer from a cache of the previous request.
	repeated bool
	// prepare returns a function that runs one round and returns its rate per second.
	prepare func(*testing.B, *testbed) func() float64
}

var works = []work{
	{"Small push, 1 client", 8, false, smallPushes(1)},
	{"Small push, 32 clients", 20, false, smallPushes(32)},
	{"Poll, 4 clients", 12, true, polls},
	{"The same fetch of 5 commits, 4 clients", 15, true, recentFetches},
	{"The same depth-1 clone, 4 clients", 20, true, shallowClones},
	{"The same full clone, 4 clients", 8, true, fullClones},
	{"git push of one commit", 1.3, false, stockPushes},
	{"git fetch of a commit just pushed", 1, false, stockFetches},
	{"First git clone after an import", 0.9, false, packedClones},
	{"The same git clone, before either side has repacked", 0, false, clonesRightAfterAPush},
	{"git push --mirror into an empty repository", 0.7, false, imports},
}

// testbed is a server and the history to measure it with.
type testbed struct {
	gitServer
	source harness.Git
	branch string
	// unchanging is the repository that all read-only workloads share.
	unchanging load.Remote
}

// imported returns a new repository that holds the history, packed.
func (s *testbed) imported() load.Remote {
	url := s.create()
	s.source.Run("push", "--quiet", "--mirror", url)
	s.pack(url)
	return load.Remote{Client: load.NewClient(), URL: url}
}

func testbeds(source harness.Git, servers ...gitServer) (all []*testbed) {
	for _, server := range servers {
		all = append(all, &testbed{gitServer: server, source: source, branch: source.Run("symbolic-ref", "HEAD")})
	}
	return all
}

func (s *testbed) readOnly() load.Remote {
	if s.unchanging.URL == "" {
		s.unchanging = s.imported()
	}
	return s.unchanging
}

func (s *testbed) count(revisions ...string) int {
	n, _ := strconv.Atoi(s.source.Run(append([]string{"rev-list", "--objects", "--count"}, revisions...)...))
	return n
}

func smallPushes(clients int) func(*testing.B, *testbed) func() float64 {
	return func(b *testing.B, s *testbed) func() float64 {
		url := s.create()
		fleet := pushers(clients, load.Remote{Client: load.NewClient(), URL: url})
		return func() float64 {
			defer verify(b, url, fleet)
			defer s.pack(url) // This keeps one server's upkeep from running while another is measured.
			return run(b, *roundTime, load.Pushes(fleet...)...).Rate()
		}
	}
}

func reads(b *testing.B, read load.Work) func() float64 {
	run(b, 0, read)
	return func() float64 { return run(b, *roundTime, slices.Repeat([]load.Work{read}, readers)...).Rate() }
}

func polls(b *testing.B, s *testbed) func() float64 {
	r, tip := s.readOnly(), s.source.Run("rev-parse", s.branch)
	return reads(b, func(ctx context.Context) error {
		refs, err := r.Poll(ctx, s.branch)
		if err == nil && refs[s.branch] != tip {
			err = fmt.Errorf("%s is at %q, not %s", s.branch, refs[s.branch], tip)
		}
		return err
	})
}

// fetches counts the objects of each answer. After each round, stock git checks one in full.
func fetches(b *testing.B, s *testbed, atLeast int, prefix string, arguments ...string) func() float64 {
	fetch := func(r load.Remote) load.Work {
		return func(ctx context.Context) error {
			objects, err := r.Fetch(ctx, prefix, arguments...)
			if err == nil && objects < atLeast {
				err = fmt.Errorf("the pack has %d objects, not %d", objects, atLeast)
			}
			return err
		}
	}
	round, checker := reads(b, fetch(s.readOnly())), mirror(b, s.source.Dir)
	return func() float64 {
		rate, keeping := round(), s.readOnly()
		keeping.Packs = new(bytes.Buffer)
		run(b, 0, fetch(keeping))
		checker.Pipe(keeping.Packs.Bytes(), "index-pack", "--stdin", "--fix-thin")
		return rate
	}
}

func recentFetches(b *testing.B, s *testbed) func() float64 {
	return fetches(b, s, s.count(s.branch+"~5.."+s.branch), s.branch, "have "+s.source.Run("rev-parse", s.branch+"~5"))
}

func shallowClones(b *testing.B, s *testbed) func() float64 {
	return fetches(b, s, s.count("--max-count=1", s.branch), s.branch, "deepen 1")
}

func fullClones(b *testing.B, s *testbed) func() float64 {
	return fetches(b, s, s.count("--all"), "refs/")
}

// workTree returns a clone that is on the history's branch.
func (s *testbed) workTree(b *testing.B, url string) harness.Git {
	git := harness.NewGit(b, 2)
	git.Run("clone", "--quiet", "--config=gc.auto=0", "--branch", strings.TrimPrefix(s.branch, "refs/heads/"), url, ".")
	return git
}

// timeEach returns a measure that calls before and then work, and times only work.
func timeEach(before, work func()) func() float64 {
	const times = 10
	return func() (rate float64) {
		var total float64
		for range times {
			before()
			total += seconds(work)
		}
		return times / total
	}
}

func stockPushes(b *testing.B, s *testbed) func() float64 {
	writer := s.workTree(b, s.imported().URL)
	return timeEach(func() { writer.Commit("file", harness.UniqueName()) }, func() { writer.Run("push", "--quiet") })
}

func stockFetches(b *testing.B, s *testbed) func() float64 {
	url := s.imported().URL
	writer, reader := s.workTree(b, url), s.workTree(b, url)
	return timeEach(func() {
		writer.Commit("file", harness.UniqueName())
		writer.Run("push", "--quiet")
	}, func() { reader.Run("fetch", "--quiet") })
}

func packedClones(b *testing.B, s *testbed) func() float64 {
	return func() float64 {
		url := s.imported().URL
		return 1 / seconds(func() { mirror(b, url) })
	}
}

func clonesRightAfterAPush(b *testing.B, s *testbed) func() float64 {
	return func() float64 {
		url := s.create()
		defer s.pack(url)
		s.source.Run("push", "--quiet", "--mirror", url)
		return 1 / seconds(func() { mirror(b, url) })
	}
}

func imports(_ *testing.B, s *testbed) func() float64 {
	return func() float64 {
		url := s.create()
		defer s.pack(url)
		return 1 / seconds(func() { s.source.Run("push", "--quiet", "--mirror", url) })
	}
}
