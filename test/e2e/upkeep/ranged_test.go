package upkeep

import (
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

const (
	largeSize = 6 << 20
	mainRef   = "refs/heads/main"
)

// largePush creates main with two commits. The first has a small file and many large ones, and the second
// changes the small one. The objects are those two commits and the second's small file.
func largePush(smallFile string) (_ harness.Push, first, second, small object.Object) {
	const f, files = object.SHA1, 24
	var objects []object.Object
	var entries []gittest.TreeEntry
	for i := range files {
		objects = append(objects, gittest.Blob(f, string(noise(largeSize/files))))
		entries = append(entries, gittest.File(strconv.Itoa(i), objects[i]))
	}
	large, old := gittest.Tree(f, entries...), gittest.Blob(f, "old")
	small = gittest.Blob(f, smallFile)
	before := gittest.Tree(f, gittest.Dir("large", large), gittest.File("small", old))
	after := gittest.Tree(f, gittest.Dir("large", large), gittest.File("small", small))
	first = gittest.Commit(f, "First", before)
	second = gittest.Commit(f, "Second", after, first)
	pack := gittest.Pack(f, append(objects, first, second, before, after, large, old, small)...)
	return harness.Push{Commands: []harness.Command{{Ref: mainRef, New: second.ID}}, Pack: pack}, first, second, small
}

// countReads returns a function that gives the bytes which have been read since its last call, for each kind of key.
func countReads(proxy *s3test.Proxy) func() map[string]int {
	var mu sync.Mutex
	read := map[string]int{}
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		reply := s3test.Record(r, next)
		if s3test.KindOf(r) == s3test.Open {
			mu.Lock()
			read[path.Base(path.Dir(r.URL.Path))] += reply.Body.Len()
			mu.Unlock()
		}
		s3test.Replay(w, reply)
	})
	return func() map[string]int {
		mu.Lock()
		defer mu.Unlock()
		taken := read
		read = map[string]int{}
		return taken
	}
}

func TestASmallRequestToAColdNodeReadsLittleOfALargePack(t *testing.T) {
	t.Parallel()
	const f = object.SHA1
	proxy := s3test.NewProxy(t, s3test.MinIO(t).Bucket(t))
	takeReads := countReads(proxy)
	push, first, second, small := largePush("new")
	p := newProject(t, harness.Start(t, onBucket(proxy.Bucket)))
	p.remote.MustPush(push)
	p.run("compact", "--full")
	p.server.Stop()

	getsPack := func(r harness.Remote, arguments ...string) {
		mentions(t, string(r.Fetch(append(arguments, "done")...).Data), "PACK")
	}
	for what, request := range map[string]func(harness.Remote){
		"a file": func(r harness.Remote) {
			equal(t, "the file", string(r.Get("/api/v1/repos/"+r.Name+"/raw/small").Body), "new")
		},
		"catching up":           func(r harness.Remote) { getsPack(r, "want "+second.ID.String(), "have "+first.ID.String()) },
		"a clone without blobs": func(r harness.Remote) { getsPack(r, "want "+second.ID.String(), "filter blob:none") },
		"a push": func(r harness.Remote) {
			mentions(t, string(r.Advertise(harness.ReceivePack, 0).Body), second.ID.String()+" refs/heads/main", first.ID.String()+" .have")
			tree := gittest.Tree(f, gittest.File("small", small))
			commit := gittest.Commit(f, "Third", tree, second)
			r.MustPush(harness.Push{Commands: []harness.Command{{Ref: "refs/heads/other", New: commit.ID}}, Pack: gittest.Pack(f, commit, tree)})
		},
	} {
		cold := harness.Start(t, onBucket(proxy.Bucket))
		r := p.remote.On(cold)
		takeReads()
		equal(t, "main", r.Refs()[mainRef], second.ID.String())
		mentions(t, string(r.Advertise(harness.UploadPack, 0).Body), second.ID.String())
		if read := takeReads(); read["manifests"] == 0 || read["indexes"]+read["packs"] > 0 {
			t.Errorf("listing the refs read %v", read)
		}
		request(r)
		cold.Stop() // So that whatever the request set off is counted too.
		if read := takeReads(); read["indexes"] == 0 || read["packs"] > largeSize/10 {
			t.Errorf("%s read %v, of a pack of %d bytes", what, read, largeSize)
		}
	}
}

func TestAPurgedSecretLeavesTheCachesOfBlocksAndObjects(t *testing.T) {
	t.Parallel()
	const fileSize = 100_000
	bucket, secret, cache := s3test.MinIO(t).Bucket(t), noise(32), t.TempDir()
	options := onBucket(bucket)
	options.Args = []string{"--cache", cache}
	p, reader := newProject(t, harness.Start(t, onBucket(bucket))), harness.Start(t, options)
	file := strings.Repeat(string(noise(fileSize/2))+string(secret), 2) // A border of blocks cannot cut both.
	push, _, leaked, _ := largePush(file)
	p.remote.MustPush(push)

	equal(t, "the file is served", string(reader.Get("/api/v1/repos/"+p.name+"/raw/small").Body) == file, true)
	holders := func() string {
		onDisk := len(filesWith(t, cache, secret)) > 0
		return fmt.Sprintf("disk: %t, blocks: %t, objects: %t", onDisk, reader.CachedBytes("blocks") > fileSize/2, reader.CachedBytes("objects") > fileSize/2)
	}
	harness.Eventually(t, func() error { // Blocks are written to the disk in the background.
		if got := holders(); got != "disk: true, blocks: true, objects: true" {
			return fmt.Errorf("the caches that hold the file are %s", got)
		}
		return nil
	})

	p.git.Commit("file", "clean")
	p.push("--force", "HEAD:"+mainRef)
	p.purge()
	p.expectGone(leaked.ID.String(), reader)
	equal(t, "the caches that hold the file", holders(), "disk: false, blocks: false, objects: false")
}

func TestAFetchWhosePackIsSweptIsToldToTryAgain(t *testing.T) {
	t.Parallel()
	gate := harness.NewStoreGate(t)
	large, commit := harness.LargePush("main")
	p := newProject(t, harness.Start(t, onBucket(gate.Bucket)))
	p.remote.MustPush(large)
	tip := p.git.Commit("file", "Another pack, so that the repack differs from the first.")
	p.push("HEAD:refs/heads/other")
	reader := harness.Start(t, gate.Options(harness.Options{}))
	r := p.remote.On(reader)

	gate.Close()
	fetch := r.BeginFetch(commit.ID)
	gate.AwaitArrival()
	p.purge()
	gate.Open()
	answer := r.Answer(fetch.Response())
	mentions(t, answer.Err, "swept during this fetch: try again")
	equal(t, "the log speaks of damage", strings.Contains(reader.Log(), "damage"), false)
	equal(t, "bytes of a pack", len(answer.Data), 0)

	equal(t, "the next try gets the pack", len(r.Fetch("want "+commit.ID.String(), "done").Data) > harness.LargePushSize, true)
	p.remote = r
	p.expect("main="+commit.ID.String(), "other="+tip)
	p.run("check")
}
