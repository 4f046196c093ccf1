package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
)

// StoreGate makes a fetch as slow as a test needs, or makes it fail, by standing between servers and a
// new bucket. It acts only on reads of large packs, so a server must not have them cached. It starts open.
type StoreGate struct {
	// Bucket is reached without passing the gate.
	Bucket s3test.Bucket
	proxy  *s3test.Proxy
	t      testing.TB

	mu sync.Mutex
	// opened is nil while the gate is open.
	opened  chan struct{}
	reached bool
	// damagedAt is an offset in every pack, or -1.
	damagedAt int
}

// NewStoreGate starts MinIO behind an open gate.
func NewStoreGate(t testing.TB) *StoreGate {
	t.Helper()
	bucket := s3test.MinIO(t).Bucket(t)
	g := &StoreGate{t: t, Bucket: bucket, proxy: s3test.NewProxy(t, bucket), damagedAt: -1}
	g.proxy.Inject(g.serve)
	return g
}

// Options returns o with the gate's bucket as its store.
func (g *StoreGate) Options(o Options) Options {
	o.Store = g.proxy.URL()
	o.Env = slices.Concat(o.Env, g.proxy.Env())
	return o
}

// StartCold returns a server with an empty cache, whose repository team/app has taken the pushes.
func (g *StoreGate) StartCold(o Options, pushes ...Push) (*Server, Remote) {
	g.t.Helper()
	writer := Start(g.t, g.Options(Options{}))
	r := writer.Remote("team/app", object.SHA1)
	for _, p := range pushes {
		r.MustPush(p)
	}
	writer.Stop()
	server := Start(g.t, g.Options(o))
	return server, r.On(server)
}

// LargePushSize is the size of the file that LargePush and LargeFilePush send. Their packs are read in
// parts, and a fetch of one takes a slot.
const LargePushSize = 1<<20 + 100_000

func largeFile() object.Object {
	data := make([]byte, LargePushSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return gittest.Blob(object.SHA1, string(data))
}

// LargePush returns a push that creates a branch with one large file, and its commit. A fetch of it meets
// the gate while it is planned.
func LargePush(branch string) (Push, object.Object) {
	file := largeFile()
	tree := gittest.Tree(object.SHA1, gittest.File("large", file))
	commit := gittest.Commit(object.SHA1, "Large", tree)
	return Push{Commands: []Command{{Ref: "refs/heads/" + branch, New: commit.ID}}, Pack: gittest.Pack(object.SHA1, commit, tree, file)}, commit
}

// LargeFilePush returns a push that creates a tag of a large file, and the file's id. A fetch of it has
// its slot before it meets the gate.
func LargeFilePush(tag string) (Push, object.ID) {
	file := largeFile()
	return Push{Commands: []Command{{Ref: "refs/tags/" + tag, New: file.ID}}, Pack: gittest.Pack(object.SHA1, file)}, file.ID
}

// Close holds every read of a large pack until Open is called.
func (g *StoreGate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.opened = make(chan struct{})
	g.reached = false
}

// Open undoes Close.
func (g *StoreGate) Open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.opened)
	g.opened = nil
}

// AwaitArrival waits until a read is held at the gate.
func (g *StoreGate) AwaitArrival() {
	g.t.Helper()
	Eventually(g.t, func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		if !g.reached {
			return errors.New("no read has reached the gate")
		}
		return nil
	})
}

// Damage changes the byte at an offset of every large pack, as it is read. The bucket stays sound.
func (g *StoreGate) Damage(offset int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.damagedAt = offset
}

// Mend undoes Damage.
func (g *StoreGate) Mend() { g.Damage(-1) }

func (g *StoreGate) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	reply := s3test.Record(r, next)
	var start, last, size int
	_, err := fmt.Sscanf(reply.Header().Get("Content-Range"), "bytes %d-%d/%d", &start, &last, &size)
	if err != nil || size < LargePushSize || !strings.Contains(r.URL.Path, "/packs/") {
		s3test.Replay(w, reply)
		return
	}
	g.mu.Lock()
	opened, damagedAt := g.opened, g.damagedAt
	g.reached = true
	g.mu.Unlock()
	if opened != nil {
		select {
		case <-opened:
			reply = s3test.Record(r, next) // The bucket may have changed.
		case <-r.Context().Done():
			return
		}
	}
	if body := reply.Body.Bytes(); damagedAt >= start && damagedAt-start < len(body) {
		body[damagedAt-start] ^= 1
	}
	s3test.Replay(w, reply)
}
