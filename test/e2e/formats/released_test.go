package formats

import (
	"crypto/rand"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/repo/format/keys"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// largeFile is enough bytes for a pack to get an order and a block table in format 2.
const largeFile = 1100 << 10

// sharedBucket is a bucket that the first release has made a store in, and the node that did.
type sharedBucket struct {
	t        *testing.T
	bucket   s3test.Bucket
	released *harness.Server

	mu sync.Mutex
	// pushed has the refs that were acknowledged, by repository.
	pushed map[string]harness.Refs
}

func newSharedBucket(t *testing.T, flags ...string) *sharedBucket {
	t.Parallel()
	b := &sharedBucket{t: t, bucket: s3test.MinIO(t).Bucket(t), pushed: map[string]harness.Refs{}}
	options := b.options(flags...)
	options.Program = harness.ReleasedBinary(t)
	b.released = harness.Start(t, options)
	return b
}

func (b *sharedBucket) options(flags ...string) harness.Options {
	return harness.Options{Store: b.bucket.URL(), Env: b.bucket.Env(), Args: append(flags, "--cache", b.t.TempDir())}
}

// serve starts a node of the current program.
func (b *sharedBucket) serve() *harness.Server { return harness.Start(b.t, b.options()) }

// tryPush adds a branch with one file of random bytes. It may run on any goroutine.
func (b *sharedBucket) tryPush(server *harness.Server, name string, size int) error {
	content := make([]byte, size)
	rand.Read(content)
	blob := gittest.Blob(object.SHA1, string(content))
	tree := gittest.Tree(object.SHA1, gittest.File("file", blob))
	commit := gittest.Commit(object.SHA1, "Change", tree)
	command := harness.Command{Ref: "refs/heads/" + commit.ID.String(), New: commit.ID}
	push := harness.Push{Commands: []harness.Command{command}, Pack: gittest.Pack(object.SHA1, commit, tree, blob)}
	if report, err := server.Remote(name, object.SHA1).TryPush(push); err != nil || !report.Accepted() {
		return fmt.Errorf("push to %s: %v %v", name, report, err) //nolint:errorlint // It may be nil.
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pushed[name] == nil {
		b.pushed[name] = harness.Refs{}
	}
	b.pushed[name][command.Ref] = commit.ID.String()
	return nil
}

func (b *sharedBucket) fork(server *harness.Server, source, name string) {
	call(b.t, server, http.MethodPost, source, "/fork", `{"name":"`+name+`"}`)
	b.pushed[name] = maps.Clone(b.pushed[source])
}

// expectWhole has a node check each repository, and has git verify that a clone has all that was pushed.
func (b *sharedBucket) expectWhole(server *harness.Server) {
	b.t.Helper()
	for name, want := range b.pushed {
		succeeds(b.t, server.Command("repo", "check", name))
		git := harness.NewGit(b.t, 2).Clone(server.Remote(name, object.SHA1), "--mirror", "--config=transfer.fsckObjects=true")
		if got := git.Refs(); !maps.Equal(got, want) {
			b.t.Errorf("%s has the refs %v, want %v", name, got, want)
		}
	}
}

// keysUnder lists the immutable keys with a prefix.
func (b *sharedBucket) keysUnder(prefix string) (names []string) {
	for entry, err := range b.bucket.Open(b.t).List(b.t.Context(), prefix) {
		must(b.t, err)
		names = append(names, entry.Key)
	}
	return names
}

func isOfFormat2(key string) bool {
	isOfKind := func(prefix string) bool { return strings.HasSuffix(keys.KindOf(key).Name, prefix) }
	return slices.ContainsFunc([]string{keys.OrderPrefix, keys.GraphPrefix, keys.BlocksPrefix}, isOfKind)
}

func TestTheFirstReleaseSharesAFormat1BucketUnderLoad(t *testing.T) {
	b := newSharedBucket(t)
	nodes := []*harness.Server{b.released, b.serve()}
	must(t, b.tryPush(nodes[1], app, largeFile))

	var pushers sync.WaitGroup
	defer pushers.Wait()
	for _, node := range slices.Concat(nodes, nodes) {
		pushers.Go(func() {
			for range 10 {
				if err := b.tryPush(node, app, 100); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for _, node := range nodes {
		call(t, node, http.MethodPost, app, "/compact", `{"full":true}`)
		call(t, node, http.MethodPost, app, "/gc", `{"retain":"0s"}`)
	}
	pushers.Wait()
	b.fork(nodes[1], app, "team/fork")
	must(t, b.tryPush(nodes[0], "team/fork", 100))
	call(t, nodes[1], http.MethodPost, app, "/compact", `{"full":true}`)

	for _, node := range nodes {
		b.expectWhole(node)
	}
	opened := b.bucket.Open(t)
	for _, key := range b.keysUnder(keys.RepoPrefix) {
		if isOfFormat2(key) {
			t.Errorf("a format 1 store has %s", key)
		}
		if _, isManifest := manifest.ParseLink(key); isManifest {
			data, err := store.Read(t.Context(), opened, key, math.MaxInt64)
			if err != nil || !strings.HasPrefix(string(data), "RKMF\x01") {
				t.Errorf("%s begins with %.5q: %v", key, data, err)
			}
		}
	}
}
