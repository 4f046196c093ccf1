package damage

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/refkeeper/refkeeper/internal/git/stock"
	"github.com/refkeeper/refkeeper/internal/node"
	"github.com/refkeeper/refkeeper/internal/store"
	"github.com/refkeeper/refkeeper/internal/store/local"
	"github.com/refkeeper/refkeeper/internal/store/local/localtest"
	"github.com/refkeeper/refkeeper/internal/store/s3/s3test"
	"github.com/refkeeper/refkeeper/test/e2e/harness"
)

// key is a key in one of a store's two spaces.
type key struct {
	name    string
	mutable bool
}

// site is a store that a test can damage behind the server's back.
type site interface {
	// options start a server on the store.
	options() harness.Options
	open(t *testing.T) store.Store
	remove(t *testing.T, k key)
	// corrupt changes one bit of the value, or adds a byte to an empty one.
	corrupt(t *testing.T, k key)
	// save returns a function that puts the store back as it is now.
	save(t *testing.T) (restore func(*testing.T))
}

// directory is an embedded store. No server may have it open while a method runs.
type directory string

func newDirectory(t *testing.T) site { return directory(filepath.Join(t.TempDir(), "store")) }

func (d directory) options() harness.Options    { return harness.Options{Store: string(d)} }
func (d directory) remove(t *testing.T, k key)  { localtest.Remove(t, string(d), k.name, k.mutable) }
func (d directory) corrupt(t *testing.T, k key) { localtest.Corrupt(t, string(d), k.name, k.mutable) }

func (d directory) open(t *testing.T) store.Store {
	s, err := local.Open(string(d))
	must(t, err)
	return s
}

func (d directory) save(t *testing.T) func(*testing.T) {
	saved := t.TempDir()
	must(t, os.CopyFS(saved, os.DirFS(string(d))))
	return func(t *testing.T) {
		must(t, os.RemoveAll(string(d)))
		must(t, os.CopyFS(string(d), os.DirFS(saved)))
	}
}

// uncheckedDirectory is an embedded store that returns the wrong bytes of a corrupt value, as a bucket does.
type uncheckedDirectory struct{ directory }

func newUncheckedDirectory(t *testing.T) site { return uncheckedDirectory{newDirectory(t).(directory)} }

func (d uncheckedDirectory) corrupt(t *testing.T, k key) {
	ctx := t.Context()
	s := d.open(t)
	if k.mutable {
		old, err := s.Load(ctx, k.name, "")
		must(t, err)
		_, err = s.Swap(ctx, k.name, old.Version, corrupted(old.Data))
		must(t, err)
	} else {
		data, err := store.Read(ctx, s, k.name, math.MaxInt32)
		must(t, err)
		must(t, s.Delete(ctx, k.name))
		must(t, s.Create(ctx, k.name, store.Bytes(corrupted(data))))
	}
	must(t, s.Close())
}

func corrupted(data []byte) []byte {
	if len(data) == 0 {
		return []byte{1}
	}
	data = slices.Clone(data)
	data[len(data)/2] ^= 1
	return data
}

// bucket is a store on MinIO.
type bucket struct {
	s3test.Bucket
	client *sdk.Client
}

func newBucket(t *testing.T) bucket {
	b := s3test.MinIO(t).Bucket(t)
	return bucket{b, b.Client()}
}

func (b bucket) options() harness.Options { return harness.Options{Store: b.URL(), Env: b.Env()} }

func (b bucket) open(t *testing.T) store.Store { return b.Open(t) }

func objectName(k key) string {
	if k.mutable {
		return "mutable/" + k.name
	}
	return "immutable/" + k.name
}

func (b bucket) remove(t *testing.T, k key) {
	b.get(t, objectName(k)) // It must exist.
	b.delete(t, objectName(k))
}

func (b bucket) corrupt(t *testing.T, k key) {
	b.put(t, objectName(k), corrupted(b.get(t, objectName(k))))
}

// save writes back only what has changed, going by MinIO's ETags.
func (b bucket) save(t *testing.T) func(*testing.T) {
	saved := map[string][]byte{}
	for name := range b.etags(t) {
		saved[name] = b.get(t, name)
	}
	return func(t *testing.T) {
		etags := b.etags(t)
		for name := range etags {
			if _, keep := saved[name]; !keep {
				b.delete(t, name)
			}
		}
		for name, data := range saved {
			if etags[name] != fmt.Sprintf("%x", md5.Sum(data)) {
				b.put(t, name, data)
			}
		}
	}
}

func (b bucket) etags(t *testing.T) map[string]string {
	etags := map[string]string{}
	for pages := sdk.NewListObjectsV2Paginator(b.client, &sdk.ListObjectsV2Input{Bucket: &b.Name}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		must(t, err)
		for _, o := range page.Contents {
			etags[*o.Key] = strings.Trim(*o.ETag, `"`)
		}
	}
	return etags
}

func (b bucket) get(t *testing.T, name string) []byte {
	object, err := b.client.GetObject(t.Context(), &sdk.GetObjectInput{Bucket: &b.Name, Key: &name})
	must(t, err)
	defer object.Body.Close()
	data, err := io.ReadAll(object.Body)
	must(t, err)
	return data
}

func (b bucket) put(t *testing.T, name string, data []byte) {
	_, err := b.client.PutObject(t.Context(), &sdk.PutObjectInput{Bucket: &b.Name, Key: &name, Body: bytes.NewReader(data)})
	must(t, err)
}

func (b bucket) delete(t *testing.T, name string) {
	_, err := b.client.DeleteObject(t.Context(), &sdk.DeleteObjectInput{Bucket: &b.Name, Key: &name})
	must(t, err)
}

// serve starts a node with an empty cache.
func serve(t *testing.T, s site, flags ...string) *harness.Server {
	o := s.options()
	o.Args = slices.Concat(flags, []string{"--cache", t.TempDir(), "--no-webhooks"})
	return harness.Start(t, o)
}

// withNode runs a node's parts in this process, to do what no command can ask for.
func withNode(t *testing.T, s site, use func(*node.Node)) {
	git, err := stock.Find(t.Context())
	must(t, err)
	opened := s.open(t)
	config := node.Defaults()
	config.CacheDir = t.TempDir()
	n, err := node.Start(t.Context(), opened, git, config, slog.New(slog.DiscardHandler))
	must(t, err)
	use(n)
	must(t, n.Close())
	must(t, opened.Close())
}

// patrol makes the round that a server makes within five minutes of its start.
func patrol(t *testing.T, s site) {
	withNode(t, s, func(n *node.Node) {
		_, err := n.Upkeep.PatrolOnce(t.Context())
		must(t, err)
	})
}

// keysOf lists both spaces.
func keysOf(t *testing.T, s site) (keys []key) {
	opened := s.open(t)
	for name, err := range opened.Keys(t.Context(), "") {
		must(t, err)
		keys = append(keys, key{name, true})
	}
	for entry, err := range opened.List(t.Context(), "") {
		must(t, err)
		keys = append(keys, key{entry.Key, false})
	}
	must(t, opened.Close())
	slices.SortFunc(keys, func(a, b key) int { return strings.Compare(a.name, b.name) })
	return keys
}
