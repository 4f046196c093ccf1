package blobs

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/adler32"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/refkeeper/refkeeper/internal/base/ranged"
	"github.com/refkeeper/refkeeper/internal/git/gittest"
	"github.com/refkeeper/refkeeper/internal/git/object"
	"github.com/refkeeper/refkeeper/internal/git/pack"
	"github.com/refkeeper/refkeeper/internal/repo/cache"
	"github.com/refkeeper/refkeeper/internal/repo/format/blocktable"
	"github.com/refkeeper/refkeeper/internal/repo/format/manifest"
)

const (
	format    = object.SHA256
	blockSize = blocktable.BlockSize
	roomy     = 1 << 30

	data, index, order, graph = manifest.KindPack, manifest.KindIndex, manifest.KindOrder, manifest.KindGraph
)

var kinds = []manifest.Kind{data, index, order, graph}

// sample is a pack with all its values.
type sample struct {
	pack   pack.Pack
	values map[manifest.Kind][]byte
}

// Every value of the large sample is large, and every value of the small one is small.
var (
	largeSample = sync.OnceValue(func() sample { return newSample(66_000, 48, maxSmallValue+100_000) })
	smallSample = sync.OnceValue(func() sample { return newSample(10, 8, 1000) })
)

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // It never fails.
	return content
}

// newSample makes a pack of blobs of up to 255 bytes. They are not compressed, which would take long.
func newSample(count, blobSize, graphSize int) sample {
	body := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(count))
	for blob := range slices.Chunk(noise(count*blobSize), blobSize) {
		body = append(body, 0xb0|byte(blobSize&15), byte(blobSize>>4), 0x78, 0x01, 1, byte(blobSize), 0, ^byte(blobSize), 0xff)
		body = binary.BigEndian.AppendUint32(append(body, blob...), adler32.Checksum(blob))
	}
	content := gittest.Seal(format, body)
	completed, err := pack.Complete(content, format, roomy, nil)
	if err != nil {
		panic(err)
	}
	return sample{
		pack.Pack{Data: bytes.NewReader(content), Size: int64(len(content)), Index: completed.Index},
		map[manifest.Kind][]byte{data: content, index: completed.Index.Bytes(), order: completed.Index.OrderTable(), graph: noise(graphSize)},
	}
}

// rig is a node, and a bucket that holds one pack.
type rig struct {
	*Store
	sample
	t      *testing.T
	bucket *bucket
	listed manifest.Pack
	dir    string
	stop   func()
}

// upload returns the node that stored the sample.
func upload(t *testing.T, s sample, version manifest.Version, cacheSize int64) *rig {
	r := &rig{sample: s, t: t, bucket: &bucket{values: map[string][]byte{}}, dir: t.TempDir()}
	r.start(cacheSize)
	batch := r.Batch(manifest.NewRepoID(), 0, version)
	var err error
	r.listed, err = batch.RepackedPack(s.pack, s.values[graph])
	r.must(err)
	r.must(batch.Store(t.Context()))
	return r
}

type uploadKey struct {
	size    int64
	version manifest.Version
}

// uploads saves each test the time that an upload takes.
var uploads = map[uploadKey]*rig{}

// cold returns a node with empty caches, on a bucket that holds the sample.
func cold(t *testing.T, s sample, version manifest.Version) *rig {
	key := uploadKey{s.pack.Size, version}
	if uploads[key] == nil {
		uploads[key] = upload(t, s, version, 0)
	}
	uploads[key].t = t
	return uploads[key].peer(roomy)
}

// peer returns a node with empty caches, on a copy of the bucket.
func (r *rig) peer(cacheSize int64) *rig {
	peer := &rig{sample: r.sample, t: r.t, bucket: r.bucket.clone(), listed: r.listed, dir: r.t.TempDir()}
	peer.start(cacheSize)
	return peer
}

func (r *rig) start(cacheSize int64) {
	disk, err := cache.Open(r.dir, cacheSize)
	r.must(err)
	disk.Drop(func(cache.Key) bool { return false }) // This waits until the files of an earlier run have been found.
	s := New(r.bucket, disk)
	s.IndexPack = func(context.Context, object.Format, *os.File) (*pack.Index, error) { return r.pack.Index, nil }
	r.Store = s
	r.stop = sync.OnceFunc(func() {
		s.Close()
		r.must(disk.Close())
	})
	r.t.Cleanup(r.stop)
}

// restart empties the memory, and forgets the requests so far.
func (r *rig) restart() {
	r.settle()
	r.stop()
	r.bucket = r.bucket.clone()
	r.start(roomy)
}

// settle waits for the fills.
func (r *rig) settle() { r.running.Wait() }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) source(kind manifest.Kind) *Source {
	source := r.Source(format, r.listed, kind)
	r.t.Cleanup(source.Close)
	return source
}

// try reads a block, and fails the test if it gets wrong bytes.
func (r *rig) try(source *Source, block int64) error {
	r.t.Helper()
	offset, want := block*blockSize, r.values[source.value.stored.Kind]
	got, err := source.Block(r.t.Context(), offset)
	end := got.Start + int64(len(got.Data))
	if err == nil && (got.Start > offset || end <= offset || !bytes.Equal(got.Data, want[got.Start:end])) {
		r.t.Errorf("wrong bytes were returned for block %d of %s", block, source.value.stored.Kind)
	}
	return err
}

// read reads blocks as one request would. Without any, it reads them all.
func (r *rig) read(kind manifest.Kind, blocks ...int64) {
	r.t.Helper()
	source := r.Source(format, r.listed, kind)
	defer source.Close()
	if source.Size() != int64(len(r.values[kind])) {
		r.t.Fatalf("%s has %d bytes, want %d", kind, source.Size(), len(r.values[kind]))
	}
	if blocks == nil {
		blocks = series(0, source.value.blocks(), 1)
	}
	for _, block := range blocks {
		r.must(r.try(source, block))
	}
}

func series(first, end, step int64) (blocks []int64) {
	for block := first; block < end; block += step {
		blocks = append(blocks, block)
	}
	return blocks
}

func span(first, end int64) ranged.Span {
	return ranged.Span{Start: first * blockSize, End: end * blockSize}
}

func (r *rig) expectRequests(kind manifest.Kind, want int) {
	r.t.Helper()
	r.settle()
	if got, _ := r.bucket.traffic(kind); got != want {
		r.t.Errorf("%d requests for %q, want %d: %v", got, kind, want, r.bucket.requests)
	}
}

func (r *rig) expectBlocks(kind manifest.Kind, want int64) {
	r.t.Helper()
	r.settle()
	if _, got := r.bucket.traffic(kind); got != want*blockSize {
		r.t.Errorf("%d bytes of %q were read, want %d blocks", got, kind, want)
	}
}

func (r *rig) awaitRequests(want int) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		got, _ := r.bucket.traffic("")
		if got >= want {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("%d requests were made, want %d", got, want)
		}
	}
}

func (r *rig) keyOf(kind manifest.Kind) string {
	if kind == manifest.KindBlocks {
		return manifest.Value{Kind: kind, Blob: r.listed.Blocks.Table}.Key()
	}
	return r.value(format, r.listed, kind).stored.Key()
}

// alter replaces a value in the bucket.
func (r *rig) alter(kind manifest.Kind, change func([]byte) []byte) {
	r.bucket.values[r.keyOf(kind)] = change(bytes.Clone(r.bucket.values[r.keyOf(kind)]))
}

// flipEveryBlock changes one byte in each block, at a different place in each.
func flipEveryBlock(content []byte) []byte {
	random := rand.New(rand.NewPCG(1, uint64(len(content))))
	for block := range slices.Chunk(content, blockSize) {
		block[random.IntN(len(block))] ^= 1
	}
	return content
}

// files returns the paths of the files in the disk cache, and their total size.
func (r *rig) files() (paths []string, size int64) {
	r.must(filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			paths = append(paths, path)
			size += info.Size()
		}
		return err
	}))
	return paths, size
}

// damageDisk flips a byte in every block of every cached file, and leaves its time as it was.
func (r *rig) damageDisk() {
	r.settle()
	paths, _ := r.files()
	if len(paths) == 0 {
		r.t.Fatal("the cache is empty")
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		r.must(err)
		content, err := os.ReadFile(path)
		r.must(errors.Join(err, os.WriteFile(path, flipEveryBlock(content), 0o600), os.Chtimes(path, time.Time{}, info.ModTime())))
	}
}

func (r *rig) emptyMemory() {
	r.settle()
	r.memory.Drop(anyKey)
}

func anyKey(cache.Key) bool { return true }

func eachVersion(t *testing.T, test func(*testing.T, manifest.Version)) {
	t.Run("without a table", func(t *testing.T) { test(t, manifest.Version1) })
	t.Run("with a table", func(t *testing.T) { test(t, manifest.Version2) })
}

func (r *rig) lose(kind manifest.Kind) { delete(r.bucket.values, r.keyOf(kind)) }
