package bench

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/refkeeper/refkeeper/api"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/bench/load"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

const storedName = "bench/stored"

// stored is a public repository, fully repacked, on MinIO behind a proxy that delays and counts requests.
type stored struct {
	meter
	proxy       *s3test.Proxy
	source      harness.Git
	branch, tip string
	packSize    int64
}

var imported = flag.String("imported", "", "the absolute path of a directory that keeps the imported repository between runs")

func store(b *testing.B) *stored {
	bucket, source := s3test.MinIO(b).Bucket(b), history(b)
	s := &stored{proxy: s3test.NewProxy(b, bucket), source: source, branch: source.Run("symbolic-ref", "HEAD"), tip: source.Run("rev-parse", "HEAD")}
	dir := cmp.Or(*imported, filepath.Join(b.TempDir(), "store"))
	if _, err := os.Stat(dir); err != nil {
		s.importInto(b, dir)
	}
	harness.Succeeds(b, harness.Refkeeper(b, bucket.Env(), "store", "copy", dir, bucket.URL(), "--cache", b.TempDir()))
	node := s.start(b)
	described := harness.Decode[api.Repository](b, node.Get("/api/v1/repos/"+storedName).Body)
	node.Stop()
	if described.Packs != 1 {
		b.Fatalf("a full repack left %d packs", described.Packs)
	}
	s.packSize = described.Size
	report(b, "the pack has %s", mebibytes(s.packSize))
	s.proxy.Inject(s.count)
	s.proxy.Delay(readDelay, writeDelay)
	return s
}

// importInto makes a store in a directory, with the repository fully repacked and no older packs.
func (s *stored) importInto(b *testing.B, dir string) {
	importer := harness.Start(b, harness.Options{Store: dir, Args: []string{"--cache", b.TempDir()}})
	defer importer.Stop()
	command(b, importer, "repo", "create", storedName, "--public")
	s.source.Run("push", "--quiet", "--mirror", remote(importer, storedName).URL)
	command(b, importer, "repo", "default-branch", storedName, strings.TrimPrefix(s.branch, "refs/heads/"))
	repackOnce(b, importer, storedName)
	command(b, importer, "repo", "gc", storedName, "--retain", "0s", "--yes")
}

// start starts a node with an empty cache. It sends no webhooks, since polling for them would add to the counts.
func (s *stored) start(b *testing.B, flags ...string) *harness.Server {
	flags = append([]string{"--no-webhooks", "--cache", b.TempDir()}, flags...)
	return harness.Start(b, harness.Options{Store: s.proxy.URL(), Env: s.proxy.Env(), Args: flags})
}

// share formats a number of bytes as a share of the pack.
func (s *stored) share(bytes int64) string {
	return fmt.Sprintf("%.2f%%", 100*float64(bytes)/float64(s.packSize))
}

// visit is something that a user asks of a node.
type visit struct {
	// id names the sub-benchmark.
	id, name string
	// do makes the request, checks the answer, and returns how many seconds the request alone took.
	do func(*testing.B, harness.Client) float64
}

func gitURL(c harness.Client) string {
	if c.Token == "" {
		return c.URL + "/" + storedName
	}
	return c.Remote(storedName, object.SHA1).GitURL()
}

// smallReads returns the requests whose answers are small, whatever the size of the repository.
func (s *stored) smallReads(b *testing.B) []visit {
	const route = "/api/v1/repos/" + storedName
	file := s.deepFile(b)
	report(b, "the file is %s", file)
	content := harness.Succeeds(b, s.source.Try("cat-file", "blob", s.tip+":"+file))
	lastChange := s.source.Run("rev-list", "-1", s.tip, "--", file)
	return []visit{
		{"refs", "Listing refs", s.listRefs},
		{"file", "One file by API", get(route+"/raw/"+(&url.URL{Path: file}).EscapedPath(), content)},
		{"tree", "A directory listing", get(route+"/tree?path="+url.QueryEscape(path.Dir(file)), s.source.Run("rev-parse", s.tip+":"+file))},
		{"front-page", "The front page", get("/"+storedName, s.tip[:7])},
		{"history", "A page of history", get(route+"/commits", s.tip)},
		{"file-history", "A page of one file's history", get(route+"/commits?path="+url.QueryEscape(file), lastChange)},
		{"diff", "A commit's diff", get(route+"/diff?rev="+lastChange, file)},
		{"behind-5", "A fetch from 5 commits behind", s.fetch(fetch{wants: []string{s.tip}, have: s.source.Run("rev-parse", s.tip+"~5")})},
	}
}

// deepFile chooses, of the files up to three directories deep, the deepest one that recent commits changed most.
func (s *stored) deepFile(b *testing.B) string {
	changes := map[string]int{}
	for _, file := range recentlyChanged(b, s.source) {
		changes[file]++
	}
	depth := func(file string) int { return min(strings.Count(file, "/"), 3) }
	return slices.MaxFunc(slices.Collect(maps.Keys(changes)), func(x, y string) int {
		return cmp.Or(cmp.Compare(depth(x), depth(y)), cmp.Compare(changes[x], changes[y]), cmp.Compare(x, y))
	})
}

// get requests a path whose answer must contain a text.
func get(path, text string) func(*testing.B, harness.Client) float64 {
	return func(b *testing.B, c harness.Client) float64 {
		var response harness.Response
		took := seconds(func() { response = c.Get(path) })
		if response.Status != http.StatusOK || !bytes.Contains(response.Body, []byte(text)) {
			b.Fatalf("%s: want %.100q in %v", path, text, response)
		}
		return took
	}
}

func (s *stored) listRefs(b *testing.B, c harness.Client) float64 {
	var refs map[string]string
	var err error
	took := seconds(func() { refs, err = load.Remote{Client: load.NewClient(), URL: gitURL(c)}.Poll(b.Context(), "refs/") })
	if err != nil || refs[s.branch] != s.tip {
		b.Fatalf("%s is at %q, not %s: %v", s.branch, refs[s.branch], s.tip, err)
	}
	return took
}

func (s *stored) fetch(f fetch) func(*testing.B, harness.Client) float64 {
	return func(b *testing.B, c harness.Client) float64 {
		var pack []byte
		took := seconds(func() { pack = f.download(b, load.Remote{Client: load.NewClient(), URL: gitURL(c)}, s.branch) })
		f.check(b, s.source, pack)
		return took
	}
}

// pushes has stock git push one-line commits, one at a time. That moves the branch, so the reads must come first.
func (s *stored) pushes(count int) func(*testing.B, harness.Client) float64 {
	return func(b *testing.B, c harness.Client) float64 {
		commits := addEdits(b, s.source, count)
		return seconds(func() {
			for _, commit := range commits {
				s.source.Run("push", "--quiet", gitURL(c), commit+":"+s.branch)
			}
		})
	}
}
